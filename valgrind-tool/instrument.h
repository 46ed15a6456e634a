/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Adds to each statement of a block the code that keeps the shadows, and the checks for leaks. */
#pragma once
#include "tool.h"

IRSB *instrument(IRSB *block, Addr start);
