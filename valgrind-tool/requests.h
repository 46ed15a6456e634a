/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Answers memcheck's client requests, with "undefined" read as "secret". */
#pragma once
#include "tool.h"

Bool answer_request(ThreadId thread, UWord *request, UWord *answer);
