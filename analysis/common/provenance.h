/* What a result was made from, told by content and not by place, so that results from two checkouts
 * or two machines can be matched. Traces and plugins carry checksums of their own. */
#ifndef ANALYSIS_COMMON_PROVENANCE_H
#define ANALYSIS_COMMON_PROVENANCE_H

#include "scenarios/parse/scenario.h"

/* Whether the `config` key names the traffic, for which the trace's checksum stands. */
bool provenance_names_traffic(const char *key);

/* Adds "files": {"profile": checksum, ...} for the other options that name a file, if any does. */
void provenance_add_files(Arena *arena, const Scenario *scenario, cJSON *result);

/* Of a regular file, or of the config.json in a model's folder; otherwise 0. */
uint64_t provenance_file_checksum(Arena *arena, const char *path);

#endif
