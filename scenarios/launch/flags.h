/* The flags of one launch line, read as the engine's own parser reads them. */
#ifndef SCENARIOS_LAUNCH_FLAGS_H
#define SCENARIOS_LAUNCH_FLAGS_H

#include "scenarios/parse/shell_words.h"
#include "sim/base/json.h"

/* An engine's flags: names without their dashes, between spaces. "ssl-*" is all that start so. */
typedef struct {
    const char *modelled;     /* each becomes the option of its name, unless it is translated */
    const char *kernels;      /* these change only how fast a step runs */
    const char *not_modelled; /* anything that is in no list may matter too */
    const char *no_bearing;
    const char *retired; /* those of the above that only old versions have */
    const char *aliases; /* SHORT=LONG */
    /* Those that take no value, beside all that start with "enable-", "disable-" or "no-". */
    const char *switches;
    const char *lists;   /* those that take several values */
    const char *objects; /* those whose JSON is taken apart into dotted flags */
} FlagTable;

typedef struct {
    /* In full, with '-' for '_' and without "no-": "speculative-config.num-speculative-tokens". */
    const char *name;
    const char *keys;  /* what follows the first dot, as it was written; or NULL */
    const char *value; /* "true" or "false" for a switch; several have spaces between them */
    bool taken;
} LaunchFlag;

typedef VECTOR(LaunchFlag) LaunchFlags;

#define STRAY_WORD " "

/* Adds the words' flags, in order. The first word that belongs to no flag is "model", and later
 * ones are named STRAY_WORD. */
bool flags_read(Arena *arena, const FlagTable *table, const char *const *words, size_t count,
                LaunchFlags *flags, KvsimError *error);
/* The same from a config file's map. With `keeps_false`, a false is the flag's --no- form. */
bool flags_read_config(Arena *arena, const FlagTable *table, const cJSON *config, bool keeps_false,
                       LaunchFlags *flags, KvsimError *error);

/* How many words the first flag takes, itself included; 0 unless the table has its full name. */
size_t flag_length(Arena *arena, const FlagTable *table, const char *const *words, size_t count);

/* Whether a list of the table has the flag, whatever follows a dot. */
bool flag_is_among(const char *names, const char *flag);

#endif
