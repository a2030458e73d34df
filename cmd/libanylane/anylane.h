/* The C interface of anylane: neural networks on a CPU's vector units or on an OpenCL GPU.
 *
 * Errors. A function that can fail returns a status. Its last parameter may be NULL; otherwise it is set to NULL on
 * success, and on failure to a message that the caller releases with anylane_free.
 *
 * Handles. A handle is a number that is never used twice, so that one which is 0, closed, invented or of the wrong kind
 * is only ANYLANE_BAD_HANDLE. A NULL pointer where one is needed is ANYLANE_BAD_ARGUMENT.
 *
 * Threads. Any function may be called from any thread, and many threads may use one handle at once.
 *
 * Memory. The library keeps none of the caller's memory past a call. All text is UTF-8. The library cannot be unloaded,
 * nor used in the child of a fork. */
#ifndef ANYLANE_H
#define ANYLANE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Later versions only add: no function, constant or struct that is here will change. A program works with a library
 * whose anylane_version() is at least the ANYLANE_VERSION that it was compiled with. */
#define ANYLANE_VERSION 2
int32_t anylane_version(void);

typedef int32_t anylane_status;
enum {
  ANYLANE_OK = 0,
  ANYLANE_BAD_ARGUMENT = 1, /* including inputs of the wrong number, type or shape */
  ANYLANE_BAD_HANDLE = 2,
  ANYLANE_BAD_MODEL = 3,    /* the file cannot be read, or is not a valid model */
  ANYLANE_UNSUPPORTED = 4,  /* the model is valid, but anylane or the device lacks something that it needs */
  ANYLANE_NO_DEVICE = 5,
  ANYLANE_TOO_SMALL = 6,    /* a buffer for a result is too small */
  ANYLANE_NO_MEMORY = 7,
  ANYLANE_FAILED = 8        /* anything else, such as a driver's error or an index out of range */
};

typedef uint64_t anylane_handle;

/* Releases a message, a report, or an output that the library allocated. NULL is ignored. */
void anylane_free(void *memory);

/* Waits for the calls that are using a model, a stream or a converter, and releases it. */
anylane_status anylane_close(anylane_handle handle, char **error);

/* Devices */

typedef struct {
  char id[16];   /* for anylane_options.device */
  char kind[16]; /* "cpu", "gpu" or "accelerator" */
  char name[128];
} anylane_device;

/* Sets *list to the CPU and then every OpenCL device, to be released with anylane_free. */
anylane_status anylane_devices(anylane_device **list, size_t *count, char **error);

/* Sets *report to what became of each library that might be an OpenCL driver, and what to do about it: text for people,
 * or if json is not 0 what "anylane doctor --json" prints. Release it with anylane_free. */
anylane_status anylane_diagnose(int32_t json, char **report, char **error);

/* Also checks the operators and times a small model on every device, like "anylane doctor --full". That takes about a
 * minute. The report holds no personal data. Since version 2. */
anylane_status anylane_diagnose_full(int32_t json, char **report, char **error);

/* Tensors */

enum {
  ANYLANE_FLOAT32 = 1, ANYLANE_FLOAT64, ANYLANE_FLOAT16,
  ANYLANE_INT8, ANYLANE_INT16, ANYLANE_INT32, ANYLANE_INT64,
  ANYLANE_UINT8, ANYLANE_UINT16, ANYLANE_UINT32, ANYLANE_UINT64,
  ANYLANE_BOOL, /* a byte that is 0 or 1 */
  ANYLANE_BFLOAT16 /* the upper 16 bits of a float; since version 2 */
};

#define ANYLANE_MAX_RANK 8

/* A dense array in row-major order. Data that is not aligned for its type costs a copy. */
typedef struct {
  int32_t type;
  int32_t rank;
  int64_t shape[ANYLANE_MAX_RANK];
  void *data;
  size_t size; /* the bytes at data, which may be more than the shape needs */
} anylane_tensor;

/* Models */

enum {
  ANYLANE_F32 = 0,   /* 32 bits throughout */
  ANYLANE_MIXED = 1, /* a GPU stores 16 bits and computes in 32 */
  ANYLANE_F16 = 2,   /* it computes in 16 too, where it can */
  ANYLANE_BF16 = 3   /* a CPU multiplies in bfloat16, where it can */
};

/* Zeros are the defaults, and so is a NULL pointer to the whole. */
typedef struct {
  /* "auto", the default: the best GPU if it computes the model rightly and faster, and otherwise the CPU. "cpu", "gpu",
   * or an id from anylane_devices: that one or an error. */
  const char *device;
  /* A private folder for a GPU's programs and the verdicts on it, which saves seconds at the next start. An Android app
   * must give one. The default is the variable ANYLANE_CACHE or the user's cache folder; "" keeps nothing. */
  const char *cache;
  int32_t precision;
  int32_t threads; /* the most that a run uses; the default is one for each big core */
} anylane_options;

/* A model on a GPU may read its file again. Until it is closed, remove or rename the file if you like, but do not write
 * other contents to it. */
anylane_status anylane_load(const char *path, const anylane_options *options, anylane_handle *model, char **error);

anylane_status anylane_load_memory(const void *data, size_t size, const anylane_options *options,
                                   anylane_handle *model, char **error);

/* Loads a part of a regular file without copying it, such as an uncompressed asset from AAsset_openFileDescriptor64. A
 * length of -1 means the rest of the file. The caller may close the descriptor afterwards. Since version 2, and not on
 * Windows. */
anylane_status anylane_load_fd(int32_t fd, int64_t offset, int64_t length, const anylane_options *options,
                               anylane_handle *model, char **error);

/* An input or an output of a model. */
typedef struct {
  const char *name;
  /* Its data is NULL. A dimension that varies is -1, and so is a rank that does; size is then 0. */
  anylane_tensor tensor;
  /* If scale is not 0, an element q stands for (q - zero_point) * scale. */
  float scale;
  int32_t zero_point;
} anylane_port;

typedef struct {
  const char *device; /* what the model runs on, such as "CPU (neon)" */
  const char *reason; /* why "auto" gave the CPU, and what to do; otherwise "" */
  const anylane_port *inputs, *outputs;
  size_t input_count, output_count;
} anylane_description;

/* What the description points to lasts until the model is closed. With "auto", a run may move the model to the CPU,
 * after which another call gives the new device and the reason. */
anylane_status anylane_describe(anylane_handle model, anylane_description *description, char **error);

/* Runs a model on all its inputs and fills in all its outputs, both in the order of its description.
 *
 * Of an output, only data and size are read. The result is written to data, and its type, rank and shape are set. Where
 * data is NULL, the library allocates it and sets size too; release it with anylane_free.
 *
 * After ANYLANE_TOO_SMALL every type, rank and shape is set as it would have been. After any failure nothing has been
 * allocated, and the contents of the outputs are unspecified. */
anylane_status anylane_run(anylane_handle model, const anylane_tensor *inputs, size_t input_count,
                           anylane_tensor *outputs, size_t output_count, char **error);

/* Streams, since version 2
 *
 * A stream carries some outputs of each run into inputs of the next, such as a recurrent state. They stay on the device.
 * A model can have many streams. Runs of one stream take turns.
 *
 * Every stream also carries the model's own variables, so that the list to carry may be NULL with a count of 0. For a TFLite
 * model that assigns resource variables, anylane_run is ANYLANE_BAD_ARGUMENT. */

typedef struct {
  const char *output, *input; /* names from the model's description */
} anylane_carry;

anylane_status anylane_new_stream(anylane_handle model, const anylane_carry *carry, size_t count, anylane_handle *stream,
                                  char **error);

/* Is anylane_run, with the same lists. A carried output is left as it is. A carried input whose type is 0 takes what the
 * last run left; the first run must be given each, and giving one later starts it afresh. A run that fails leaves what is
 * carried as it was. */
anylane_status anylane_run_stream(anylane_handle stream, const anylane_tensor *inputs, size_t input_count,
                                  anylane_tensor *outputs, size_t output_count, char **error);

/* Copies what the next run will get for a carried input or a variable. The result is filled in like an output of
 * anylane_run. */
anylane_status anylane_carried(anylane_handle stream, const char *input, anylane_tensor *result, char **error);

/* Returns a stream to how it was made: variables have their initial values, and the next run must be given each carried
 * input. */
anylane_status anylane_reset_stream(anylane_handle stream, char **error);

/* Camera frames */

enum {
  ANYLANE_STRETCH = 0,
  ANYLANE_CROP = 1,     /* keep the largest centre that has the tensor's proportions */
  ANYLANE_LETTERBOX = 2 /* keep it all, between black bars */
};

/* How frames become a tensor of three channels, in which a level from 0 to 255 is (level * scale - mean) / std. But for
 * the size, zeros are the defaults. */
typedef struct {
  int32_t width, height;
  int32_t fit;
  int32_t type;          /* ANYLANE_FLOAT32, the default, ANYLANE_UINT8 or ANYLANE_INT8 */
  int32_t channels_last; /* the shape is [1, height, width, 3], not [1, 3, height, width] */
  int32_t bgr;           /* blue comes first */
  float scale;           /* the default is 1/255, or for an integer type 1 */
  float mean[3], std[3]; /* for red, green and blue */
} anylane_conversion;

/* Luma with half as much chroma each way, as in Android's YUV_420_888; or with u and v NULL, RGBA in y. */
typedef struct {
  const uint8_t *y, *u, *v;
  size_t y_size, u_size, v_size;
  int32_t width, height;
  int32_t y_stride, uv_stride; /* bytes from one row to the next */
  int32_t uv_step;             /* and from one sample of u or v to the next: 2 for NV21 and NV12, 1 for I420 */
  int32_t video_range;         /* luma is from 16 to 235, as in video, not from 0 to 255, as from a camera */
  int32_t rotation;            /* degrees clockwise that make it upright: a multiple of 90 */
  int32_t mirror;              /* swap left and right after that */
} anylane_frame;

anylane_status anylane_new_converter(const anylane_conversion *conversion, anylane_handle *converter, char **error);

/* Resizes a frame bilinearly and normalises it, on the CPU. The result is filled in like an output of anylane_run. */
anylane_status anylane_convert(anylane_handle converter, const anylane_frame *frame, anylane_tensor *result,
                               char **error);

#ifdef __cplusplus
}
#endif

#endif
