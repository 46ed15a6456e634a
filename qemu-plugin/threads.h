/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Deterministic scheduling, as in rr and CHESS: the guest's threads run one at a time, and take turns in an order that
 * depends only on what they execute. A race then ends the same way in every run, and every thread can be recorded.
 *
 * A turn ends when the thread blocks, yields or has used up its quantum. Sleeps and time-outs end in the order of a
 * simulated clock, so that real time does not choose it. Real time still matters to a timer's signal, and to input
 * from another process; the control run exposes that. */
#pragma once

#include "guest.h"

/* Whether the guest has ever had a second thread. */
extern bool is_threaded;

void threads_install(qemu_plugin_id_t id);
/* Call it before each block of a threaded guest. It waits for this thread's turn, and is false if the run is over. */
bool threads_wait_for_turn(void);
bool threads_have_ended(void);
/* Makes the turns after the first mark independent of how much ran before it. */
void threads_restart_quantum(void);
