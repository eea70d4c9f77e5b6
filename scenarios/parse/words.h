/* Matching the words that users type against the names that kvsim knows. */
#ifndef SCENARIOS_PARSE_WORDS_H
#define SCENARIOS_PARSE_WORDS_H

#include "sim/base/arena.h"

/* Whether `typed` is `known`, perhaps with '_' for '-'. */
bool names_match(const char *known, const char *typed);
/* With '_' for '-', as scenario files and results spell it. */
NEVER_NULL const char *name_as_key(Arena *arena, const char *name);
/* Whether `word` is one of `words`, such as an option's choices. */
bool words_include(const char *words, char separator, const char *word);
/* Where `name` is among the names, or their count. It may have '_' for '-'. */
size_t name_index(const char *const *names, size_t count, const char *name);
/* The end of a message about an unknown name. It is empty if `name` is NULL. */
NEVER_NULL const char *did_you_mean(Arena *arena, const char *prefix, const char *name);

/* The text from `start` up to `end`, without the spaces around it. */
NEVER_NULL const char *trimmed_copy(Arena *arena, const char *start, const char *end);

#endif
