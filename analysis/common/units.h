/* Figures as people read them, to three significant digits. NaN is shown as "-", so that
 * json_number_at(result, path, NAN) can be passed straight in. */
#ifndef ANALYSIS_COMMON_UNITS_H
#define ANALYSIS_COMMON_UNITS_H

#include "sim/base/arena.h"

typedef const char *ShowFunction(Arena *arena, double value);

NEVER_NULL const char *show_count(Arena *arena, double count);    /* 12,031, in full */
NEVER_NULL const char *show_number(Arena *arena, double value);   /* 0.374, 12.5, 1,250 */
NEVER_NULL const char *show_share(Arena *arena, double share);    /* 37.4% */
NEVER_NULL const char *show_time(Arena *arena, double time_s);    /* 850 us, 1.25 s, 59.0 min */
NEVER_NULL const char *show_bytes(Arena *arena, double bytes);    /* 4.83 GiB */
NEVER_NULL const char *show_bytes_si(Arena *arena, double bytes); /* 3.33 GB */
/* To four digits, for a size that someone will order: "3.328 GB". */
NEVER_NULL const char *show_capacity(Arena *arena, double bytes);
/* "1 replica", "1,024 replicas". */
NEVER_NULL const char *show_counted(Arena *arena, double count, const char *noun);
/* US dollars: "$88", "$2.50", "$1,728", "$0.0412". */
NEVER_NULL const char *show_money(Arena *arena, double dollars);

#endif
