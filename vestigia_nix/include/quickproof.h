/* Lets a harness that was written for QuickProof be proved as it is. */
#ifndef VESTIGIA_QUICKPROOF_H
#define VESTIGIA_QUICKPROOF_H

#include <stdlib.h>

#include "vestigia_law.h"

#define qp_assert gp_assert
#define qp_assume gp_assume

#endif
