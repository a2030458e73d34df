/**
 * Runs neural networks on a phone's GPU where the phone allows it, and otherwise on its CPU.
 *
 * <pre>{@code
 * Options options = new Options().cache(context.getCacheDir());
 * try (Model model = Model.load(context.getAssets().open("model.onnx"), options)) {
 *   Log.i("anylane", model.device() + " " + model.reason());
 *   float[] scores = model.run(Tensor.of(pixels, 1, 3, 224, 224))[0].toFloats();
 * }
 * }</pre>
 *
 * <p>What the library refuses is an {@link anylane.AnylaneException}. Nothing here depends on Android's classes.
 */
package anylane;
