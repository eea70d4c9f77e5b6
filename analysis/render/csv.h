/* Users' text in the CSV files that kvsim writes. */
#ifndef ANALYSIS_RENDER_CSV_H
#define ANALYSIS_RENDER_CSV_H

#include "sim/base/arena.h"

/* A cell that a spreadsheet shows as text, never as a formula. */
NEVER_NULL const char *csv_cell(Arena *arena, const char *text);

#endif
