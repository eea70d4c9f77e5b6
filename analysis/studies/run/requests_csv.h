/* The --requests file: a CSV row for each request, written as it ends. Times are exact to the
 * nanosecond, and one that a request never reached is empty. */
#ifndef ANALYSIS_STUDIES_RUN_REQUESTS_CSV_H
#define ANALYSIS_STUDIES_RUN_REQUESTS_CSV_H

#include "analysis/common/outputs.h"

/* Opens the file, and writes its header. */
bool requests_csv_open(Outputs *outputs, const KvsimConfig *config, const char *path, FILE **stream,
                       KvsimError *error);

/* Writes one policy's rows, and stops the run if a write fails. */
KvsimObserver requests_csv_observer(Arena *arena, const Outputs *outputs, FILE *stream,
                                    const KvsimConfig *config, const char *policy);

#endif
