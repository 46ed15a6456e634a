/* The marks that a harness puts on its data. Natively they do nothing. SPDX-License-Identifier: MIT */
#ifndef VESTIGIA_H
#define VESTIGIA_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* From here on, execution must not depend on these n bytes. */
void vestigia_secret(void *p, size_t n);

/* These n bytes are meant to be revealed, so execution may depend on them again. */
void vestigia_public(void *p, size_t n);

#ifdef __cplusplus
}
#endif

#endif
