#include <assert.h>

int __VERIFIER_nondet_int(void);

int main(void)
{
    unsigned char counter = 0;
    while (__VERIFIER_nondet_int() && counter < LIMIT) {
        unsigned char previous = counter++;
        assert(counter > previous);
    }
}
