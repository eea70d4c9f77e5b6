/* The page that `report` and --html write. */
#ifndef ANALYSIS_CLI_REPORT_H
#define ANALYSIS_CLI_REPORT_H

#include <stdio.h>

#include "analysis/common/stored.h"

/* Fails on a result that is not a study's. Write errors are left for the stream's owner. */
bool report_write(Arena *arena, const StoredResult *results, size_t count, FILE *stream,
                  KvsimError *error);

#endif
