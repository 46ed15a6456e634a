/* The law's broken twin: the limit itself is issued as a nonce. */
#define IS_SPENT(nonce) ((nonce) > LIMIT)
#include "law.c"
