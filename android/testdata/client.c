// client MODEL FOLDER DEVICE THREADS runs a model from several threads, and then misuses the library. The folder holds
// its one input and the expected outputs as raw float32, in the files 0, 1 and so on.
#include <pthread.h>

#include "expect.h"

enum { MOST = 8 };
static anylane_handle model;
static anylane_description about;
static anylane_tensor input, expected[MOST];

static void *slurp(const char *path, size_t *size) {
  FILE *file = fopen(path, "rb");
  CHECK(file && !fseek(file, 0, SEEK_END));
  void *data = malloc(*size = ftell(file));
  rewind(file);
  CHECK(fread(data, 1, *size, file) == *size && !fclose(file));
  return data;
}

static anylane_tensor recorded(const char *folder, int index, anylane_tensor tensor) {
  char path[4096];
  snprintf(path, sizeof path, "%s/%d", folder, index);
  size_t described = tensor.size;
  tensor.data = slurp(path, &tensor.size);
  CHECK(tensor.size == described && tensor.type == ANYLANE_FLOAT32);
  return tensor;
}

static void compare(const anylane_tensor *got, const anylane_tensor *want) {
  CHECK(got->type == want->type && got->rank == want->rank && !memcmp(got->shape, want->shape, sizeof got->shape));
  double error = 0, length = 0;
  for (size_t i = 0; i < want->size / 4; i++) {
    float a, b = ((float *)want->data)[i];
    memcpy(&a, (char *)got->data + 4 * i, 4);
    error += (a - b) * (a - b), length += b * b;
  }
  CHECK(error <= 1e-8 * length);
}

// The first run has the library allocate the outputs, and the second reuses them.
static void *work(void *unused) {
  anylane_tensor out[MOST] = {{0}};
  for (int round = 0; round < 2; round++) {
    OK(anylane_run(model, &input, 1, out, about.output_count, &error));
    for (size_t i = 0; i < about.output_count; i++) {
      compare(&out[i], &expected[i]);
      memset(out[i].data, 0xff, out[i].size);
    }
  }
  for (size_t i = 0; i < about.output_count; i++) anylane_free(out[i].data);
  return unused;
}

static void misuse_buffers(void) {
  size_t outputs = about.output_count;
  anylane_tensor in = input, out[MOST] = {{.data = (char *)malloc(expected[0].size + 1) + 1, .size = 3}};
  EXPECT(ANYLANE_TOO_SMALL, "its buffer has 3", anylane_run(model, &in, 1, out, outputs, &error));
  CHECK(out[0].rank == expected[0].rank && !out[1].data);
  out[0].size = expected[0].size;
  OK(anylane_run(model, &in, 1, out, outputs, &error));
  compare(&out[0], &expected[0]);

  EXPECT(ANYLANE_BAD_ARGUMENT, "got 0 inputs", anylane_run(model, &in, 0, out, outputs, &error));
  EXPECT(ANYLANE_BAD_ARGUMENT, "inputs is NULL", anylane_run(model, NULL, 1, out, outputs, &error));
  EXPECT(ANYLANE_BAD_ARGUMENT, "outputs is NULL", anylane_run(model, &in, 1, NULL, outputs, &error));
#define REFUSED(change, phrase) \
  in = input, change;           \
  EXPECT(ANYLANE_BAD_ARGUMENT, phrase, anylane_run(model, &in, 1, out, outputs, &error))
  REFUSED(in.data = NULL, "is NULL");
  REFUSED(in.size--, "bytes, got");
  REFUSED(in.type = 257, "not an element type");
  REFUSED(in.type = ANYLANE_INT32, "int32");
  REFUSED(in.rank = 9, "the rank is 9");
  REFUSED(in.shape[0] = -1, "negative");
  REFUSED(in.shape[0] = INT64_MAX, "too large");
  REFUSED(in.shape[2]--, about.inputs[0].name);
}

static void misuse_loading(const char *path) {
  anylane_handle none = 1;
  anylane_options cpu = {.device = "cpu"};
  EXPECT(ANYLANE_BAD_MODEL, "no such file", anylane_load("/no/such/model", &cpu, &none, &error));
  CHECK(none == 0);
  EXPECT(ANYLANE_BAD_MODEL, "loading the model", anylane_load_memory("junk", 4, &cpu, &none, &error));
  EXPECT(ANYLANE_BAD_ARGUMENT, "data is NULL", anylane_load_memory(NULL, 4, &cpu, &none, &error));
  EXPECT(ANYLANE_BAD_ARGUMENT, "addressed", anylane_load_memory("junk", SIZE_MAX, &cpu, &none, &error));
  EXPECT(ANYLANE_BAD_ARGUMENT, "path is NULL", anylane_load(NULL, &cpu, &none, &error));
  EXPECT(ANYLANE_BAD_ARGUMENT, "model is NULL", anylane_load(path, &cpu, NULL, &error));
  EXPECT(ANYLANE_BAD_ARGUMENT, "precision", anylane_load(path, &(anylane_options){.precision = 258}, &none, &error));
  EXPECT(ANYLANE_NO_DEVICE, "expected cpu", anylane_load(path, &(anylane_options){.device = "npu"}, &none, &error));
}

static void misuse_handles(void) {
  anylane_handle converter;
  OK(anylane_new_converter(&(anylane_conversion){.width = 2, .height = 2}, &converter, &error));
  EXPECT(ANYLANE_BAD_HANDLE, "not an open converter", anylane_convert(model, NULL, NULL, &error));
  EXPECT(ANYLANE_BAD_ARGUMENT, "is NULL", anylane_convert(converter, NULL, NULL, &error));
  EXPECT(ANYLANE_BAD_ARGUMENT, "is NULL", anylane_describe(model, NULL, &error));
  OK(anylane_close(model, &error));
  anylane_handle bad[] = {0, model, UINT64_MAX, converter};
  for (int i = 0; i < 4; i++) {
    EXPECT(ANYLANE_BAD_HANDLE, "not an open model", anylane_run(bad[i], &input, 1, expected, 1, &error));
    CHECK(anylane_describe(bad[i], &about, NULL) == ANYLANE_BAD_HANDLE);
    CHECK(anylane_close(bad[i], NULL) == (bad[i] == converter ? ANYLANE_OK : ANYLANE_BAD_HANDLE));
  }
}

int main(int count, char **arguments) {
  CHECK(count == 5 && anylane_version() >= ANYLANE_VERSION);
  const char *path = arguments[1], *folder = arguments[2];
  anylane_device *devices;
  size_t size;
  OK(anylane_devices(&devices, &size, &error));
  for (size_t i = 0; i < size; i++) printf("%s is a %s: %s\n", devices[i].id, devices[i].kind, devices[i].name);
  anylane_free(devices);

  void *file = slurp(path, &size);
  OK(anylane_load_memory(file, size, &(anylane_options){.device = arguments[3], .cache = folder}, &model, &error));
  free(memset(file, 0xff, size));
  OK(anylane_describe(model, &about, &error));
  printf("running on %s\nreason: %s\n", about.device, about.reason);
  if (*about.reason) {
    char *report;
    OK(anylane_diagnose(0, &report, &error));
    puts(report);
    anylane_free(report);
  }
  CHECK(about.input_count == 1 && about.output_count < MOST);
  input = recorded(folder, 0, about.inputs[0].tensor);
  for (size_t i = 0; i < about.output_count; i++) expected[i] = recorded(folder, 1 + i, about.outputs[i].tensor);

  pthread_t threads[MOST];
  for (int i = 0; i < atoi(arguments[4]); i++) CHECK(!pthread_create(&threads[i], NULL, work, NULL));
  for (int i = 0; i < atoi(arguments[4]); i++) CHECK(!pthread_join(threads[i], NULL));
  OK(anylane_describe(model, &about, &error));
  printf("ended on %s\n", about.device);
  misuse_buffers();
  misuse_loading(path);
  misuse_handles();
  puts("passed");
}
