// The methods of anylane.Native. They only carry values across: the Java classes and the C library check them.
#include <jni.h>
#include <stdlib.h>
#include <string.h>

#include "anylane.h"

#define METHOD(type, name) JNIEXPORT type JNICALL Java_anylane_Native_##name
#define JNI(function, ...) (*env)->function(env, __VA_ARGS__)

// A tensor's layout is its type, its rank and its shape.
enum { LAYOUT = 2 + ANYLANE_MAX_RANK };

static int pending(JNIEnv *env) { return (*env)->ExceptionCheck(env); }

// Text crosses as bytes, because JNI's own strings are not UTF-8, and Android aborts on one that it dislikes.
static jbyteArray bytes_of(JNIEnv *env, const char *text) {
  if (pending(env)) return NULL;
  jsize length = text ? (jsize)strlen(text) : 0;
  jbyteArray bytes = JNI(NewByteArray, length);
  if (bytes && length) JNI(SetByteArrayRegion, bytes, 0, length, (const jbyte *)text);
  return bytes;
}

static void *address(JNIEnv *env, jobject buffer) { return buffer ? JNI(GetDirectBufferAddress, buffer) : NULL; }
static size_t capacity(JNIEnv *env, jobject buffer) { return buffer ? JNI(GetDirectBufferCapacity, buffer) : 0; }

// Throws an AnylaneException.
static void fail(JNIEnv *env, jclass native, anylane_status status, const char *text) {
  jbyteArray message = bytes_of(env, text);
  jmethodID method = message ? JNI(GetStaticMethodID, native, "fail", "(I[B)V") : NULL;
  if (method) JNI(CallStaticVoidMethod, native, method, status, message);
}

// Turns a failure into an exception, and returns whether there is none.
static int succeeded(JNIEnv *env, jclass native, anylane_status status, char **error) {
  if (status == ANYLANE_OK) return 1;
  fail(env, native, status, *error);
  anylane_free(*error);
  return 0;
}

// Appends text to a List<String>.
static void append(JNIEnv *env, jclass native, jobject list, const char *text) {
  jbyteArray bytes = bytes_of(env, text);
  jmethodID add = bytes ? JNI(GetStaticMethodID, native, "append", "(Ljava/util/List;[B)V") : NULL;
  if (add) JNI(CallStaticVoidMethod, native, add, list, bytes);
  JNI(DeleteLocalRef, bytes);
}

static void put_layout(JNIEnv *env, jlongArray layouts, size_t index, const anylane_tensor *tensor) {
  jlong layout[LAYOUT] = {tensor->type, tensor->rank};
  memcpy(layout + 2, tensor->shape, sizeof tensor->shape);
  if (!pending(env)) JNI(SetLongArrayRegion, layouts, (jsize)index * LAYOUT, LAYOUT, layout);
}

static anylane_tensor get_tensor(JNIEnv *env, jobjectArray buffers, jlongArray layouts, jsize index) {
  jlong layout[LAYOUT];
  JNI(GetLongArrayRegion, layouts, index * LAYOUT, LAYOUT, layout);
  jobject buffer = JNI(GetObjectArrayElement, buffers, index);
  anylane_tensor tensor = {(int32_t)layout[0], (int32_t)layout[1], {0}, address(env, buffer), capacity(env, buffer)};
  memcpy(tensor.shape, layout + 2, sizeof tensor.shape);
  JNI(DeleteLocalRef, buffer);
  return tensor;
}

// Hands a result to Java. One that the library allocated is copied to a buffer that the garbage collector owns.
static void put_result(JNIEnv *env, jclass native, jobjectArray buffers, jlongArray layouts, jsize index,
                       anylane_tensor *result, int allocated) {
  put_layout(env, layouts, index, result);
  if (!allocated) return;
  jmethodID make = pending(env) ? NULL : JNI(GetStaticMethodID, native, "allocate", "(J)Ljava/nio/ByteBuffer;");
  jobject buffer = make ? JNI(CallStaticObjectMethod, native, make, (jlong)result->size) : NULL;
  if (!pending(env)) {
    if (result->size) memcpy(address(env, buffer), result->data, result->size);
    JNI(SetObjectArrayElement, buffers, index, buffer);
    JNI(DeleteLocalRef, buffer);
  }
  anylane_free(result->data);
}

METHOD(void, close)(JNIEnv *env, jclass native, jlong handle) {
  char *error;
  succeeded(env, native, anylane_close(handle, &error), &error);
}

METHOD(void, devices)(JNIEnv *env, jclass native, jobject texts) {
  char *error;
  anylane_device *list;
  size_t count;
  if (!succeeded(env, native, anylane_devices(&list, &count, &error), &error)) return;
  for (size_t i = 0; i < count; i++) {
    append(env, native, texts, list[i].id);
    append(env, native, texts, list[i].kind);
    append(env, native, texts, list[i].name);
  }
  anylane_free(list);
}

METHOD(jbyteArray, diagnose)(JNIEnv *env, jclass native, jboolean full, jboolean json) {
  char *error, *report;
  anylane_status status = full ? anylane_diagnose_full(json, &report, &error) : anylane_diagnose(json, &report, &error);
  if (!succeeded(env, native, status, &error)) return NULL;
  jbyteArray bytes = bytes_of(env, report);
  anylane_free(report);
  return bytes;
}

// The array keeps the text's buffer alive.
static const char *text_at(JNIEnv *env, jobjectArray texts, jsize index) {
  jobject buffer = JNI(GetObjectArrayElement, texts, index);
  const char *text = address(env, buffer);
  JNI(DeleteLocalRef, buffer);
  return text;
}

static anylane_options options_of(JNIEnv *env, jobjectArray texts, jintArray numbers) {
  jint n[2];
  JNI(GetIntArrayRegion, numbers, 0, 2, n);
  return (anylane_options){text_at(env, texts, 0), text_at(env, texts, 1), n[0], n[1]};
}

METHOD(jlong, loadFile)(JNIEnv *env, jclass native, jobject path, jobjectArray texts, jintArray numbers) {
  char *error;
  anylane_handle model;
  anylane_options options = options_of(env, texts, numbers);
  return succeeded(env, native, anylane_load(address(env, path), &options, &model, &error), &error) ? (jlong)model : 0;
}

// The field of java.io.FileDescriptor that holds its number. The NDK has a function for that only from API 31.
#ifdef __ANDROID__
#define DESCRIPTOR_FIELD "descriptor"
#else
#define DESCRIPTOR_FIELD "fd"
#endif

METHOD(jlong, loadDescriptor)(JNIEnv *env, jclass native, jobject file, jlong offset, jlong length, jobjectArray texts,
                              jintArray numbers) {
  jfieldID field = JNI(GetFieldID, JNI(GetObjectClass, file), DESCRIPTOR_FIELD, "I");
  if (!field) return 0;
  char *error;
  anylane_handle model;
  anylane_options options = options_of(env, texts, numbers);
  anylane_status status = anylane_load_fd(JNI(GetIntField, file, field), offset, length, &options, &model, &error);
  return succeeded(env, native, status, &error) ? (jlong)model : 0;
}

static jlong load_memory(JNIEnv *env, jclass native, const void *data, size_t size, jobjectArray texts, jintArray numbers) {
  char *error;
  anylane_handle model;
  anylane_options options = options_of(env, texts, numbers);
  return succeeded(env, native, anylane_load_memory(data, size, &options, &model, &error), &error) ? (jlong)model : 0;
}

METHOD(jlong, loadBuffer)(JNIEnv *env, jclass native, jobject data, jobjectArray texts, jintArray numbers) {
  return load_memory(env, native, address(env, data), capacity(env, data), texts, numbers);
}

// Returns all that an InputStream holds, to be freed; or NULL, with an exception pending.
static jbyte *read_all(JNIEnv *env, jclass native, jobject in, size_t expected_size, size_t *size) {
  enum { CHUNK = 1 << 16 };
  jmethodID read = JNI(GetMethodID, JNI(GetObjectClass, in), "read", "([B)I");
  jbyteArray chunk = read ? JNI(NewByteArray, CHUNK) : NULL;
  jbyte *data = NULL;
  size_t room = 0;
  *size = 0;
  while (!pending(env)) {
    if (room - *size < CHUNK) {
      room = (room ? room + room / 2 : expected_size) + CHUNK;
      jbyte *larger = room > *size ? realloc(data, room) : NULL;
      if (!larger) {
        fail(env, native, ANYLANE_NO_MEMORY, "there is not enough memory to read the model's stream");
        break;
      }
      data = larger;
    }

    jint count = JNI(CallIntMethod, in, read, chunk);
    if (pending(env)) break;
    if (count < 0) return data;
    JNI(GetByteArrayRegion, chunk, 0, count, data + *size);
    *size += count;
  }
  free(data);
  return NULL;
}

METHOD(jlong, loadStream)(JNIEnv *env, jclass native, jobject in, jint expected_size, jobjectArray texts, jintArray numbers) {
  size_t size;
  jbyte *data = read_all(env, native, in, expected_size > 0 ? expected_size : 0, &size);
  jlong model = data ? load_memory(env, native, data, size, texts, numbers) : 0;
  free(data);
  return model;
}

METHOD(jint, describe)(JNIEnv *env, jclass native, jlong model, jobject texts) {
  char *error;
  anylane_description d;
  if (!succeeded(env, native, anylane_describe(model, &d, &error), &error)) return 0;
  append(env, native, texts, d.device);
  append(env, native, texts, d.reason);
  for (size_t i = 0; i < d.input_count; i++) append(env, native, texts, d.inputs[i].name);
  for (size_t i = 0; i < d.output_count; i++) append(env, native, texts, d.outputs[i].name);
  return (jint)d.input_count;
}

METHOD(void, ports)(JNIEnv *env, jclass native, jlong model, jlongArray layouts, jfloatArray scales, jintArray zeros) {
  char *error;
  anylane_description d;
  if (!succeeded(env, native, anylane_describe(model, &d, &error), &error)) return;
  for (size_t i = 0; i < d.input_count + d.output_count; i++) {
    const anylane_port *port = i < d.input_count ? &d.inputs[i] : &d.outputs[i - d.input_count];
    put_layout(env, layouts, i, &port->tensor);
    if (!pending(env)) JNI(SetFloatArrayRegion, scales, (jsize)i, 1, &port->scale);
    if (!pending(env)) JNI(SetIntArrayRegion, zeros, (jsize)i, 1, &port->zero_point);
  }
}

METHOD(void, run)(JNIEnv *env, jclass native, jlong handle, jboolean is_stream, jobjectArray buffers, jlongArray layouts,
                  jint inputs) {
  jsize count = JNI(GetArrayLength, buffers);
  anylane_tensor *tensors = calloc(count + 1, sizeof *tensors + 1);
  if (!tensors) {
    fail(env, native, ANYLANE_NO_MEMORY, "there is not enough memory to list the tensors");
    return;
  }
  char *allocated = (char *)(tensors + count);  // a flag for each tensor, in the same allocation
  for (jsize i = 0; i < count; i++) {
    tensors[i] = get_tensor(env, buffers, layouts, i);
    allocated[i] = !tensors[i].data;
  }

  char *error;
  anylane_status status =
      (is_stream ? anylane_run_stream : anylane_run)(handle, tensors, inputs, tensors + inputs, count - inputs, &error);
  if (succeeded(env, native, status, &error)) {
    for (jsize i = inputs; i < count; i++) {
      int is_carried = tensors[i].type == 0;
      if (!is_carried) put_result(env, native, buffers, layouts, i, &tensors[i], allocated[i]);
    }
  }
  free(tensors);
}

METHOD(jlong, newStream)(JNIEnv *env, jclass native, jlong model, jobjectArray names) {
  jsize count = JNI(GetArrayLength, names) / 2;
  anylane_carry *carry = calloc(count + 1, sizeof *carry);
  if (!carry) {
    fail(env, native, ANYLANE_NO_MEMORY, "there is not enough memory to list what is carried");
    return 0;
  }
  for (jsize i = 0; i < count; i++) carry[i] = (anylane_carry){text_at(env, names, 2 * i), text_at(env, names, 2 * i + 1)};

  char *error;
  anylane_handle stream;
  anylane_status status = anylane_new_stream(model, carry, count, &stream, &error);
  free(carry);
  return succeeded(env, native, status, &error) ? (jlong)stream : 0;
}

METHOD(void, carried)(JNIEnv *env, jclass native, jlong stream, jobject input, jobjectArray buffers, jlongArray layouts) {
  char *error;
  anylane_tensor result = {0};
  if (succeeded(env, native, anylane_carried(stream, address(env, input), &result, &error), &error)) {
    put_result(env, native, buffers, layouts, 0, &result, 1);
  }
}

METHOD(void, reset)(JNIEnv *env, jclass native, jlong stream) {
  char *error;
  succeeded(env, native, anylane_reset_stream(stream, &error), &error);
}

METHOD(jlong, newConverter)(JNIEnv *env, jclass native, jintArray numbers, jfloatArray levels) {
  char *error;
  jint n[6];
  jfloat l[7];
  JNI(GetIntArrayRegion, numbers, 0, 6, n);
  JNI(GetFloatArrayRegion, levels, 0, 7, l);
  anylane_conversion conversion = {n[0], n[1], n[2], n[3], n[4], n[5], l[0], {l[1], l[2], l[3]}, {l[4], l[5], l[6]}};
  anylane_handle converter;
  return succeeded(env, native, anylane_new_converter(&conversion, &converter, &error), &error) ? (jlong)converter : 0;
}

METHOD(void, convert)(JNIEnv *env, jclass native, jlong converter, jobject y, jobject u, jobject v, jintArray numbers,
                      jobjectArray buffers, jlongArray layouts) {
  char *error;
  jint n[8];
  JNI(GetIntArrayRegion, numbers, 0, 8, n);
  anylane_frame frame = {address(env, y), address(env, u), address(env, v),
                         capacity(env, y), capacity(env, u), capacity(env, v),
                         n[0], n[1], n[2], n[3], n[4], n[5], n[6], n[7]};
  anylane_tensor result = get_tensor(env, buffers, layouts, 0);
  int allocated = !result.data;
  if (succeeded(env, native, anylane_convert(converter, &frame, &result, &error), &error)) {
    put_result(env, native, buffers, layouts, 0, &result, allocated);
  }
}
