/* Checks that a setting or a request is within its range. */
#ifndef SIM_BASE_RANGES_H
#define SIM_BASE_RANGES_H

#include "sim/base/error.h"

#define MAX_DELAY_S 1e6
#define MAX_DELAY_NS (MAX_DELAY_S * 1e9)

/* Fails with a message that names the value and its range. */
bool check_range(const char *name, double value, double min, double max, KvsimError *error);

/* The same for a field, under its own name. It uses the caller's `error`. */
#define IN_RANGE(owner, field, min, max)                                                           \
    check_range(#field, (double)(owner)->field, (double)(min), (double)(max), error)

bool request_check(const KvsimRequest *request, KvsimError *error);

#endif
