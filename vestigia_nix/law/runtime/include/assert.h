/* The assert.h that `vestigia prove` reads. Each assertion is a call, so that the prover can tell whether it is reached. */
#if __has_include_next(<assert.h>)
#include_next <assert.h>
#elif !defined static_assert
#define static_assert _Static_assert
#endif

void __vestigia_assert(int holds);
void __vestigia_assert_compiled_out(void);

#undef assert
#ifdef NDEBUG
#define assert(...) __vestigia_assert_compiled_out()
#else
#define assert(...) __vestigia_assert(!!(__VA_ARGS__))
#endif
