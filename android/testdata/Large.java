import anylane.*;
import java.io.*;
import java.util.*;

/** Loads a model in every way but from a buffer. It multiplies a row by a matrix of ones. */
public class Large {
  static void checkAndClose(Model model) {
    long[] shape = model.inputs().get(0).shape();
    float[] row = new float[(int) shape[1]];
    Arrays.fill(row, 1);
    for (float sum : model.run(Tensor.of(row, shape))[0].toFloats()) Client.check(sum == row.length, sum);
    model.close();
  }

  public static void main(String[] arguments) throws IOException {
    File file = new File(arguments[0]);
    checkAndClose(Model.load(file, new Options()));
    try (FileInputStream in = new FileInputStream(file)) {
      checkAndClose(Model.load(in.getFD(), 0, -1, new Options()));
    }
    checkAndClose(Model.load(new FileInputStream(file), new Options()));
    // This stream does not know its length.
    checkAndClose(Model.load(new SequenceInputStream(new ByteArrayInputStream(new byte[0]), new FileInputStream(file)), new Options()));

    try {
      Model.load(new InputStream() {
        @Override
        public int read() throws IOException {
          throw new IOException("passed");
        }
      }, new Options());
    } catch (IOException e) {
      System.out.println(e.getMessage());
    }
  }
}
