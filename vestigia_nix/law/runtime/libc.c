/* The C library's functions that are simplest to state in C. A law that calls NAME and does not define it gets
 * __wrap_NAME, both in the proof and, through the linker's --wrap, in the native replay.
 */
#include <stddef.h>
#include <stdint.h>

/* The prover knows these itself. */
void *malloc(size_t size), *calloc(size_t count, size_t size), free(void *start), exit(int status);
void *memcpy(void *to, const void *from, size_t size), *memset(void *to, int byte, size_t size);
void *aligned_alloc(size_t alignment, size_t size), *memchr(const void *start, int byte, size_t size);
int memcmp(const void *left, const void *right, size_t size);
size_t strlen(const char *text), strnlen(const char *text, size_t most), malloc_usable_size(void *start);
uint32_t nondet_vestigia_u32(void);
uint64_t nondet_vestigia_u64(void);
void nondet_bytes(unsigned char *start, size_t size);

static size_t lesser(size_t a, size_t b) { return a < b ? a : b; }

/* Memory. A block always moves, which exposes every stale pointer to it. */

void *__wrap_realloc(void *old, size_t size)
{
	void *moved = old && !size ? NULL : malloc(size);

	if (old && moved)
		memcpy(moved, old, lesser(malloc_usable_size(old), size));
	if (moved || !size)
		free(old);
	return moved;
}

void *__wrap_reallocarray(void *old, size_t count, size_t size)
{
	return __builtin_mul_overflow(count, size, &size) ? NULL : __wrap_realloc(old, size);
}

int __wrap_posix_memalign(void **result, size_t alignment, size_t size)
{
	enum { NO_MEMORY = 12 };
	void *start = aligned_alloc(alignment, size);

	return start ? (*result = start, 0) : NO_MEMORY;
}

void *__wrap_mempcpy(void *to, const void *from, size_t size) { return (char *)memcpy(to, from, size) + size; }

/* Strings. */

char *__wrap_strcpy(char *to, const char *from) { return memcpy(to, from, strlen(from) + 1); }
char *__wrap_stpcpy(char *to, const char *from) { return __wrap_strcpy(to, from) + strlen(from); }
char *__wrap_strcat(char *to, const char *from) { return __wrap_strcpy(to + strlen(to), from), to; }
char *__wrap_strchr(const char *text, int letter) { return memchr(text, letter, strlen(text) + 1); }
int __wrap_strcmp(const char *a, const char *b) { return memcmp(a, b, lesser(strlen(a), strlen(b)) + 1); }

int __wrap_strncmp(const char *a, const char *b, size_t most)
{
	return memcmp(a, b, lesser(lesser(strnlen(a, most), strnlen(b, most)) + 1, most));
}

static char *copy_and_end(char *to, const char *from, size_t length)
{
	((char *)memcpy(to, from, length))[length] = 0;
	return to;
}

char *__wrap_strncpy(char *to, const char *from, size_t size)
{
	size_t length = strnlen(from, size);

	return memcpy(memset(to, 0, size), from, length);
}

char *__wrap_strncat(char *to, const char *from, size_t most)
{
	return copy_and_end(to + strlen(to), from, strnlen(from, most)), to;
}

size_t __wrap_strlcpy(char *to, const char *from, size_t size)
{
	if (size)
		copy_and_end(to, from, strnlen(from, size - 1));
	return strlen(from);
}

char *__wrap_strndup(const char *text, size_t most)
{
	size_t length = strnlen(text, most);
	char *copy = malloc(length + 1);

	return copy ? copy_and_end(copy, text, length) : NULL;
}

char *__wrap_strdup(const char *text) { return __wrap_strndup(text, SIZE_MAX); }

char *__wrap_strrchr(const char *text, int letter)
{
	for (size_t left = strlen(text) + 1; left; left--)
		if (text[left - 1] == (char)letter)
			return (char *)text + left - 1;
	return NULL;
}

char *__wrap_strstr(const char *text, const char *part)
{
	for (size_t at = 0, length = strlen(part), end = strlen(text); at + length <= end; at++)
		if (!memcmp(text + at, part, length))
			return (char *)text + at;
	return NULL;
}

/* Numbers. */

int __wrap_abs(int number) { return number < 0 ? -number : number; }
long __wrap_labs(long number) { return number < 0 ? -number : number; }
long long __wrap_llabs(long long number) { return number < 0 ? -number : number; }
int __wrap_ffs(int bits) { return __builtin_ffs(bits); }

/* Only the locale "C" exists. */

int __wrap_toupper(int letter) { return letter >= 'a' && letter <= 'z' ? letter - 'a' + 'A' : letter; }
int __wrap_tolower(int letter) { return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter; }

int __wrap_strncasecmp(const char *a, const char *b, size_t most)
{
	size_t length = lesser(lesser(strnlen(a, most), strnlen(b, most)) + 1, most);

	for (size_t at = 0; at < length; at++) {
		unsigned char left = __wrap_tolower((unsigned char)a[at]), right = __wrap_tolower((unsigned char)b[at]);

		if (left != right)
			return memcmp(&left, &right, 1);
	}
	return 0;
}

int __wrap_strcasecmp(const char *a, const char *b) { return __wrap_strncasecmp(a, b, SIZE_MAX); }
char *__wrap_strerror(int number) { return "an error"; }

/* The table behind glibc's isdigit and its kin. */
const unsigned short **__wrap___ctype_b_loc(void)
{
	enum { BLANK = 1, CONTROL = 2, SPACE = 0x2000, PRINT = 0x4000, GRAPH = PRINT | 0x8000, HEX = 0x1000 };
	enum { PUNCT = GRAPH | 4, DIGIT = GRAPH | 0x808 | HEX, UPPER = GRAPH | 0x508, LOWER = GRAPH | 0x608 };
#define CLASS(first, last) [128 + (first)... 128 + (last)]
	static const unsigned short classes[384] = {
		CLASS(0, 8) = CONTROL, CLASS('\t', '\t') = CONTROL | SPACE | BLANK, CLASS('\n', '\r') = CONTROL | SPACE,
		CLASS(14, 31) = CONTROL, CLASS(' ', ' ') = PRINT | SPACE | BLANK, CLASS('!', '/') = PUNCT,
		CLASS('0', '9') = DIGIT, CLASS(':', '@') = PUNCT, CLASS('A', 'F') = UPPER | HEX, CLASS('G', 'Z') = UPPER,
		CLASS('[', '`') = PUNCT, CLASS('a', 'f') = LOWER | HEX, CLASS('g', 'z') = LOWER, CLASS('{', '~') = PUNCT,
		CLASS(127, 127) = CONTROL,
	};
	static const unsigned short *table = classes + 128;

	return &table;
}

/* Time. The calendar's clock can be set, so it may read anything, even less than before. */

static long any_second(void)
{
	uint64_t seconds = nondet_vestigia_u64();

	return seconds & (sizeof(long) == 8 ? (1ull << 40) - 1 : INT32_MAX);
}

static long any_fraction(long whole)
{
	uint32_t fraction = nondet_vestigia_u32();

	return fraction < whole ? fraction : whole - 1;
}

long __wrap_time(long *copy)
{
	long now = any_second();

	if (copy)
		*copy = now;
	return now;
}

int __wrap_gettimeofday(long *now, void *zone)
{
	now[0] = any_second();
	now[1] = any_fraction(1000000);
	return 0;
}

int __wrap_clock_gettime(int clock, long *now)
{
	enum { MONOTONIC = 1, MONOTONIC_RAW = 4, MONOTONIC_COARSE = 6, BOOTTIME = 7 };
	static long latest[BOOTTIME + 1][2];

	now[0] = any_second();
	now[1] = any_fraction(1000000000);
	if (clock == MONOTONIC || clock == MONOTONIC_RAW || clock == MONOTONIC_COARSE || clock == BOOTTIME) {
		long *last = latest[clock];

		if (now[0] < last[0] || (now[0] == last[0] && now[1] < last[1]))
			now[0] = last[0], now[1] = last[1];
		last[0] = now[0], last[1] = now[1];
	}
	return 0;
}

int __wrap_timespec_get(long *now, int base) { return __wrap_gettimeofday(now, NULL), now[1] = any_fraction(1000000000), base; }
long __wrap_clock(void) { return any_second(); }
unsigned __wrap_sleep(unsigned seconds) { return 0; }
int __wrap_usleep(unsigned microseconds) { return 0; }
int __wrap_nanosleep(const void *wanted, void *left) { return 0; }
int __wrap_sched_yield(void) { return 0; }

/* Randomness may be anything, so it can repeat. */

uint32_t __wrap_arc4random(void) { return nondet_vestigia_u32(); }
int __wrap_rand(void) { return nondet_vestigia_u32() & INT32_MAX; }
long __wrap_random(void) { return __wrap_rand(); }
void __wrap_srand(unsigned seed) {}
void __wrap_srandom(unsigned seed) {}
void __wrap_arc4random_buf(void *start, size_t size) { nondet_bytes(start, size); }
int __wrap_getentropy(void *start, size_t size) { return size > 256 ? -1 : (nondet_bytes(start, size), 0); }

ptrdiff_t __wrap_getrandom(void *start, size_t size, unsigned flags)
{
	if (size > 256) /* A signal may cut a longer request short. */
		size = lesser(size, 256 + (size_t)(nondet_vestigia_u32() >> 1));
	nondet_bytes(start, size);
	return size;
}

void __wrap_err(int status, const char *format, ...) { exit(status); }
void __wrap_errx(int status, const char *format, ...) { exit(status); }
