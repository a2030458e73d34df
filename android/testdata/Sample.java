import anylane.*;
import anylane.sample.Upscaling;
import java.awt.image.BufferedImage;
import java.io.*;
import javax.imageio.ImageIO;

/** Does what the sample app does, without its screen. It takes the folder of the app's assets. */
public class Sample {
  public static void main(String[] arguments) throws IOException {
    BufferedImage photo = ImageIO.read(new File(arguments[0], "coffee.png"));
    int width = photo.getWidth(), height = photo.getHeight();
    int[] pixels = photo.getRGB(0, 0, width, height, null, 0, width);
    Upscaling upscaling = new Upscaling(pixels, width, height);
    try (Model model = Model.load(new File(arguments[0], "upscaler.onnx"), new Options())) {
      System.out.println(upscaling.measure(model));
    }

    int[] result = upscaling.pixels();
    double distance = 0;
    for (int i = 0; i < pixels.length; i++) {
      for (int shift = 0; shift < 32; shift += 8) distance += Math.abs((result[i] >> shift & 255) - (pixels[i] >> shift & 255));
    }
    Client.check(distance / pixels.length < 15, distance / pixels.length);
    System.out.println(Device.diagnoseFull() + "passed");
  }
}
