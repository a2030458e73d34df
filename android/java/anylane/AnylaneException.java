package anylane;

/** A failure in the library. The message names its cause. */
public final class AnylaneException extends RuntimeException {
  private static final long serialVersionUID = 1;

  /** The kinds of failure, in the order of the C library's statuses. */
  public enum Code {
    /** Including inputs of the wrong number, type or shape. */
    BAD_ARGUMENT,
    /** The model or the converter has been closed. */
    CLOSED,
    /** The file cannot be read, or is not a valid model. */
    BAD_MODEL,
    /** The model is valid, but anylane or the device lacks something that it needs. */
    UNSUPPORTED,
    /** The device that was asked for by name cannot be opened. */
    NO_DEVICE,
    /** A tensor for a result has too little room. */
    TOO_SMALL,
    /** The system or the device has too little memory. */
    NO_MEMORY,
    /** Anything else, such as a driver's error. */
    FAILED
  }

  private final Code code;

  AnylaneException(Code code, String message) {
    super(message);
    this.code = code;
  }

  public Code code() {
    return code;
  }
}
