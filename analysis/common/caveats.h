/* What a reader should know about a replay, and its headline figures would hide. */
#ifndef ANALYSIS_COMMON_CAVEATS_H
#define ANALYSIS_COMMON_CAVEATS_H

#include "scenarios/parse/notes.h"
#include "sim/kvsim.h"

/* The policy reads the future, or the percentiles are not exact. */
void caveats_of_method(Notes *notes, const char *policy, const KvsimResult *result);
/* Requests did not complete, and so are in no percentile. */
void caveats_of_losses(Notes *notes, const char *policy, const KvsimResult *result);
/* One replica had all the trouble, or a fleet option did nothing. */
void caveats_of_fleet(Notes *notes, const char *policy, const KvsimResult *result);

#endif
