package anylane;

import java.util.ArrayList;
import java.util.List;

/** Something that runs models. */
public final class Device {
  /** The name for {@link Options#device}. */
  public final String id;

  /** "cpu", "gpu" or "accelerator". */
  public final String kind;

  public final String name;

  private Device(String id, String kind, String name) {
    this.id = id;
    this.kind = kind;
    this.name = name;
  }

  /** Returns the CPU, and then every OpenCL device that this process may use. */
  public static List<Device> list() {
    List<String> texts = new ArrayList<>();
    Native.devices(texts);
    List<Device> devices = new ArrayList<>();
    for (int i = 0; i < texts.size(); i += 3) devices.add(new Device(texts.get(i), texts.get(i + 1), texts.get(i + 2)));
    return devices;
  }

  /** Says what became of each library that might be an OpenCL driver, and what to do about it. */
  public static String diagnose() {
    return Native.decode(Native.diagnose(false, false));
  }

  /** Is {@link #diagnose} as JSON. */
  public static String diagnoseAsJson() {
    return Native.decode(Native.diagnose(false, true));
  }

  /**
   * Also checks the operators and times small models on every device. That takes about a minute, so call it off the main
   * thread. The report holds no personal data.
   */
  public static String diagnoseFull() {
    return Native.decode(Native.diagnose(true, false));
  }

  /** Is {@link #diagnoseFull} as JSON. */
  public static String diagnoseFullAsJson() {
    return Native.decode(Native.diagnose(true, true));
  }

  @Override
  public String toString() {
    return id + " " + name;
  }
}
