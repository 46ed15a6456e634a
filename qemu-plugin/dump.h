/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Writes a line of JSON, then five tables of little-endian words whose sizes in bytes it gives:
 * instructions (place, count) in order of first execution; contexts (key, caller's key, return place, number of sites);
 * their sites; pairs of a recorded access and one that it implies; and an empty one, where version 1 of the format
 * has the places of blocks that other threads ran. */
#pragma once

void dump_write(const char *path);
