// stream FILE OFFSET LENGTH DEVICE COUNTER loads a model from a part of a file, and runs it as streams. The model has the
// inputs a and b, and the outputs difference and sum. COUNTER is a model that adds its input to its variable total.
#include <fcntl.h>
#include <unistd.h>

#include "expect.h"

enum { A, B };
enum { DIFFERENCE, SUM };

static anylane_tensor scalar(float *value) { return (anylane_tensor){ANYLANE_FLOAT32, 1, {1}, value, sizeof *value}; }

// Gives a stream a, and b unless it is NULL, and returns the difference.
static float step(anylane_handle stream, float a, float *b) {
  float difference;
  anylane_tensor in[2] = {[A] = scalar(&a)}, out[2] = {[DIFFERENCE] = scalar(&difference)};
  if (b) in[B] = scalar(b);
  OK(anylane_run_stream(stream, in, 2, out, 2, &error));
  CHECK(out[SUM].type == 0 && !out[SUM].data);
  return difference;
}

static float carried(anylane_handle stream) {
  float value;
  anylane_tensor result = scalar(&value);
  OK(anylane_carried(stream, "b", &result, &error));
  return value;
}

static anylane_handle load(const char *path, long offset, long length, const char *device) {
  anylane_handle model;
  anylane_options options = {.device = device, .cache = ""};
  int fd = open(path, O_RDONLY), ends[2];
  CHECK(!pipe(ends));
  EXPECT(ANYLANE_BAD_ARGUMENT, "file descriptor -1", anylane_load_fd(-1, 0, -1, &options, &model, &error));
  EXPECT(ANYLANE_BAD_MODEL, "", anylane_load_fd(ends[0], 0, 10, &options, &model, &error));
  EXPECT(ANYLANE_BAD_MODEL, "", anylane_load_fd(fd, offset, 1L << 30, &options, &model, &error));
  EXPECT(ANYLANE_BAD_MODEL, "", anylane_load_fd(fd, -1, length, &options, &model, &error));
  EXPECT(ANYLANE_BAD_MODEL, "", anylane_load_fd(fd, offset, -1, &options, &model, &error));  // other data follow it
  OK(anylane_load_fd(fd, offset, length, &options, &model, &error));
  CHECK(lseek(fd, 0, SEEK_CUR) == 0 && !close(fd));
  return model;
}

static void run_with_variables(const char *path, const char *device) {
  anylane_handle model, stream;
  float two = 2, total;
  anylane_tensor in = scalar(&two), out = scalar(&total);
  OK(anylane_load(path, &(anylane_options){.device = device, .cache = ""}, &model, &error));
  EXPECT(ANYLANE_BAD_ARGUMENT, "anylane_new_stream", anylane_run(model, &in, 1, &out, 1, &error));
  OK(anylane_new_stream(model, NULL, 0, &stream, &error));
  for (int run = 1; run <= 3; run++) {
    OK(anylane_run_stream(stream, &in, 1, &out, 1, &error));
    CHECK(total == 100 + 2 * run);
  }

  OK(anylane_reset_stream(stream, &error));
  OK(anylane_carried(stream, "total", &out, &error));
  CHECK(total == 100);
  EXPECT(ANYLANE_BAD_HANDLE, "not an open stream", anylane_reset_stream(model, &error));
  OK(anylane_close(stream, &error));
  OK(anylane_close(model, &error));
}

int main(int count, char **arguments) {
  CHECK(count == 6);
  anylane_handle model = load(arguments[1], atol(arguments[2]), atol(arguments[3]), arguments[4]), first, second;
  EXPECT(ANYLANE_BAD_ARGUMENT, "total", anylane_new_stream(model, &(anylane_carry){"total", "b"}, 1, &first, &error));
  EXPECT(ANYLANE_BAD_ARGUMENT, "NULL", anylane_new_stream(model, &(anylane_carry){"sum", NULL}, 1, &first, &error));
  OK(anylane_new_stream(model, &(anylane_carry){"sum", "b"}, 1, &first, &error));
  OK(anylane_new_stream(model, &(anylane_carry){"sum", "b"}, 1, &second, &error));

  float one = 1, hundred = 100, result;
  anylane_tensor in[2] = {[A] = scalar(&one)}, out[2] = {[DIFFERENCE] = scalar(&result)};
  EXPECT(ANYLANE_BAD_ARGUMENT, "\"b\"", anylane_run_stream(first, in, 2, out, 2, &error));
  CHECK(step(first, 2, &one) == 1 && step(second, 2, &hundred) == -98);
  CHECK(step(first, 10, NULL) == 7 && carried(first) == 13 && carried(second) == 102);

  out[DIFFERENCE].size = 1;
  EXPECT(ANYLANE_TOO_SMALL, "has 1", anylane_run_stream(first, in, 2, out, 2, &error));
  CHECK(carried(first) == 13 && step(first, 5, &one) == 4 && carried(first) == 6);

  OK(anylane_reset_stream(first, &error));
  EXPECT(ANYLANE_BAD_ARGUMENT, "\"b\"", anylane_run_stream(first, in, 2, out, 2, &error));

  EXPECT(ANYLANE_BAD_ARGUMENT, "does not carry", anylane_carried(first, "a", out, &error));
  EXPECT(ANYLANE_BAD_HANDLE, "not an open stream", anylane_run_stream(model, in, 2, out, 2, &error));
  OK(anylane_close(first, &error));
  OK(anylane_close(model, &error));
  CHECK(anylane_run_stream(second, in, 2, out, 2, NULL) != ANYLANE_OK);
  OK(anylane_close(second, &error));
  run_with_variables(arguments[5], arguments[4]);
  puts("passed");
}
