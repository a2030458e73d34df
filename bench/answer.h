// How a driver answers one of OpenCL's queries, whose last three parameters are QUERY.
#include <CL/cl.h>
#include <string.h>

#define QUERY size_t room, void *out, size_t *needed
#define TEXT(text) return answer(text, strlen(text) + 1, room, out, needed)
#define VALUE(type, ...) return answer((type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}), room, out, needed)

static cl_int answer(const void *value, size_t size, QUERY) {
	if (out && room < size) return CL_INVALID_VALUE;
	if (out) memcpy(out, value, size);
	if (needed) *needed = size;
	return CL_SUCCESS;
}
