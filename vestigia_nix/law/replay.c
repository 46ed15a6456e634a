/* The inputs on which a law fails, written by `vestigia prove`. Build it for a debugger with:
 *
 *   $command
 */
#include <errno.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#pragma clang attribute push(__attribute__((no_sanitize("thread"))), apply_to = function)

static const struct input { uint64_t value; size_t size; } inputs[] = {
$inputs
	{ 0, 0 }
};

/* Each stretch of the inputs is drawn so many times over. */
static const struct { size_t length; uint64_t times; } stretches[] = {
$stretches
	{ 0, 0 }
};

void quick_exit(int status);
unsigned alarm(unsigned seconds);

static void all_drawn(void)
{
	fputs("replay: all the inputs are drawn\n", stderr);
	if ($goes_unseen) /* No sanitizer stops the law at this fault, and it might not end by itself. */
		alarm(2);
}

__attribute__((constructor)) static void before_any_input(void)
{
	if (!inputs[0].size)
		all_drawn();
}

static struct input next(void)
{
	static size_t stretch, first, at;
	static uint64_t round;
	struct input input = inputs[first + at];

	if (!input.size) {
		fputs("replay: the law drew more inputs than the failing run has\n", stderr);
		quick_exit(0);
	}
	if (++at == stretches[stretch].length) {
		at = 0;
		if (++round == stretches[stretch].times) {
			round = 0;
			first += stretches[stretch++].length;
			if (!stretches[stretch].length)
				all_drawn();
		}
	}
	return input;
}

__attribute__((unused)) static void fill(unsigned char *to, size_t size)
{
	for (size_t at = 0; at < size; at++) /* A run that overflows here has no inputs for the excess. */
		to[at] = 0;
	while (size) {
		struct input input = next();
		for (; input.size && size; input.size--, size--, input.value >>= 8)
			*to++ = (unsigned char)input.value;
	}
}

static void expect(int holds, const char *otherwise)
{
	if (!holds) {
		fprintf(stderr, "replay: %s\n", otherwise);
		abort();
	}
}

$functions

#if $starves /* An allocation fails. */
void *__real_malloc(size_t size), *__real_calloc(size_t count, size_t size), *__real_aligned_alloc(size_t, size_t);
static void *no_memory(void) { return errno = ENOMEM, NULL; }
void *__wrap_malloc(size_t size) { return next().value ? no_memory() : __real_malloc(size); }
void *__wrap_calloc(size_t count, size_t size) { return next().value ? no_memory() : __real_calloc(count, size); }
void *__wrap_aligned_alloc(size_t to, size_t size) { return next().value ? no_memory() : __real_aligned_alloc(to, size); }
#endif

#if $compares /* C fixes only the sign of memcmp's result. */
int memcmp(const void *left, const void *right, size_t size)
{
	const unsigned char *a = left, *b = right;
	int result = 0, magnitude = size ? (int)next().value + 1 : 0;

	while (size--)
		result = a[size] < b[size] ? -magnitude : a[size] > b[size] ? magnitude : result;
	return result;
}
int bcmp(const void *left, const void *right, size_t size) { return memcmp(left, right, size); }
#endif

#if $checks_loads /* MemorySanitizer alone lets an uninitialised read pass until its value decides something. */
void __msan_check_mem_is_initialized(const volatile void *start, size_t size);
#define CHECK_LOADS(size) \
	__attribute__((disable_sanitizer_instrumentation, no_sanitize("coverage"))) \
	void __sanitizer_cov_load##size(void *start) { __msan_check_mem_is_initialized(start, size); }
CHECK_LOADS(1) CHECK_LOADS(2) CHECK_LOADS(4) CHECK_LOADS(8) CHECK_LOADS(16)
#endif

$threads
#pragma clang attribute pop

$libc
