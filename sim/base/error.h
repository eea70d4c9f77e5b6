/* Failure: a function that can fail returns false and fills one KvsimError. */
#ifndef SIM_BASE_ERROR_H
#define SIM_BASE_ERROR_H

#include "sim/kvsim.h"

#define PRINTF_LIKE(text_index, first_value)                                                       \
    __attribute__((format(__printf__, text_index, first_value)))

void error_set(KvsimError *error, KvsimStatus status, const char *format, ...) PRINTF_LIKE(3, 4);

/* Puts "context: " before the message, for a caller that knows the file or the option. */
void error_prefix(KvsimError *error, const char *format, ...) PRINTF_LIKE(2, 3);

/* `return FAIL(error, ...)` reports bad input; FAIL_AS takes another status. */
#define FAIL_AS(error, status, ...) (error_set(error, status, __VA_ARGS__), false)
#define FAIL(error, ...) FAIL_AS(error, KVSIM_BAD_INPUT, __VA_ARGS__)

#endif
