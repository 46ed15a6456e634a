/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What x86's instructions for SHA-1 and SHA-256 compute, after volume 2 of Intel's manual. */
#pragma once
#include "decoder.h"

Mixer sha1rnds4, sha256rnds2;

/* By opcode, from 0F 38 C8 to CD. */
extern Mixer *const sha_mixers[6];
