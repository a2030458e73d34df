import anylane.*;
import anylane.AnylaneException.Code;
import java.io.*;
import java.util.*;

/** Takes the arguments of stream.c, and does what it does. */
public class Streams {
  static Tensor scalar(float value) {
    return Tensor.of(new float[] {value}, 1);
  }

  static void holds(Tensor tensor, float value) {
    Client.check(Arrays.equals(tensor.toFloats(), new float[] {value}), Arrays.toString(tensor.toFloats()));
  }

  static void runWithVariables(String path, Options options) throws IOException {
    try (Model model = Model.load(new FileInputStream(path), options);
        ModelStream stream = model.newStream()) {
      Client.refused(Code.BAD_ARGUMENT, "newStream()", () -> model.run(scalar(2)));
      holds(stream.run(scalar(2))[0], 102);
      holds(stream.run(scalar(2))[0], 104);
      stream.reset();
      holds(stream.carried("total"), 100);
    }
  }

  public static void main(String[] arguments) throws IOException {
    Options options = new Options().device(arguments[3]);
    Client.refused(Code.BAD_ARGUMENT, "file descriptor -1", () -> Model.load(new FileDescriptor(), 0, -1, options));
    Model model;
    try (FileInputStream file = new FileInputStream(arguments[0])) {
      model = Model.load(file.getFD(), Long.parseLong(arguments[1]), Long.parseLong(arguments[2]), options);
    }
    Client.refused(Code.BAD_ARGUMENT, "total", () -> model.newStream(Collections.singletonMap("total", "b")));
    Client.thrown(NullPointerException.class, () -> model.run(scalar(1), null));

    ModelStream stream = model.newStream(Collections.singletonMap("sum", "b"));
    Client.refused(Code.BAD_ARGUMENT, "\"b\"", () -> stream.run(scalar(1), null));
    Tensor[] out = stream.run(scalar(2), scalar(1));
    holds(out[0], 1);
    Client.check(out[1] == null, "a carried output");
    stream.runInto(new Tensor[] {scalar(10), null}, out);
    holds(out[0], 7);
    holds(stream.carried("b"), 13);

    Client.refused(Code.BAD_ARGUMENT, "\"a\"", () -> stream.run(null, null));
    Client.thrown(NullPointerException.class, () -> stream.runInto(new Tensor[] {scalar(1), null}, new Tensor[2]));
    holds(stream.carried("b"), 13);
    holds(stream.run(scalar(5), scalar(1))[0], 4);
    stream.close();
    stream.close();
    Client.refused(Code.CLOSED, "not an open stream", () -> stream.carried("b"));

    String device = model.device();
    model.close();
    Client.check(model.device().equals(device), model.device());
    runWithVariables(arguments[4], options);
    System.out.println("passed");
  }
}
