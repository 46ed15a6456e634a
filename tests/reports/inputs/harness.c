#include <stdlib.h>
#include "vestigia.h"

volatile unsigned char table[256], sink;
volatile double ratio;

static inline unsigned char lookup(unsigned char index) { return table[index]; }

__attribute__((noinline)) void substitute(const unsigned char *key)
{
    sink = lookup(key[0]);
    sink = lookup(key[1]);
}

int main(int argc, char **argv)
{
    unsigned key = atoi(argv[argc - 1]);
    vestigia_secret(&key, sizeof key);
#ifdef LEAK
    substitute((unsigned char *)&key);
    if (key & 1)
        sink = 3;
    ratio = 1.0 / key;
#else
    sink = key;
#endif
    return 0;
}
