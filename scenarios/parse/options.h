/* The option table. It drives the flags, the scenario keys, --vary, --help and the `config` that
 * results echo, so a new option is one row. Each topic is one file under scenarios/options/:
 *
 *     static const Option rows[] = {
 *         {.name = "replicas", .type = OPTION_INTEGER, .min = 1, .max = KVSIM_MAX_REPLICAS,
 *          .default_text = "1", .help = "copies of the engine behind the router"},
 *     };
 *     const OptionGroup options_fleet = {"fleet", "Fleet", "replay", rows, COUNT_OF(rows)};
 *
 * The build finds every such definition. Two groups may each have a row of one name, if they mean
 * different things by it: a command takes the row of the group that it names first. */
#ifndef SCENARIOS_PARSE_OPTIONS_H
#define SCENARIOS_PARSE_OPTIONS_H

#include "sim/base/numbers.h"
#include "sim/base/vector.h"

typedef enum {
    OPTION_BOOL, /* --name, --no-name */
    OPTION_INTEGER,
    OPTION_NUMBER,
    OPTION_SHARE,  /* 0.1 or 10%; at most 1 unless `max` says more */
    OPTION_BYTES,  /* 80GiB, 4TB, or a bare number of bytes */
    OPTION_TIME,   /* 500ms, 15m, or a bare number of seconds */
    OPTION_CHOICE, /* one of `choices` */
    OPTION_TEXT,
    OPTION_PATH,         /* relative to the scenario file, and read back absolute; "-" stays */
    OPTION_NAME_OR_PATH, /* read back absolute, so starting with '/', exactly if it names a file */
    OPTION_JSON,         /* an object or array, written in place or in a file that it names */
    /* KEY=VALUE, or an object in a scenario file: second values for the options that `choices`
     * selects, as for options_select(). Each is then an option of its own, NAME.KEY. */
    OPTION_OVERRIDES
} OptionType;

enum {
    OPTION_LIST = 1,       /* A,B,C, or an array in a scenario file */
    OPTION_REPEATABLE = 2, /* each flag adds an item; flags replace a file's items; "none" clears */
    OPTION_ABOVE_MIN = 4,  /* `min` itself is out of range */
    OPTION_NO_ECHO = 8     /* changes no result, so it is left out of `config` */
};

typedef struct {
    const char *name; /* the flag without its dashes */
    OptionType type;
    unsigned flags;
    const char *alias; /* another spelling of the flag */
    /* How --help shows the value: "TOKENS", "KIND:SIZE". NULL is the type's own word. A BYTES
     * option whose unit is "GiB" takes a bare number as that. */
    const char *unit;
    double min, max;          /* a `max` of 0 is as much as the type holds */
    const char *choices;      /* "fcfs|priority"; for a numeric type, words that it takes as well */
    const char *default_text; /* the default, as a user would type it; NULL is none */
    /* Options, between spaces, that this one stands in for: as a flag, it unsets those that came
     * from the scenario file. */
    const char *replaces;
    const char *help; /* a lower-case phrase; --help adds the choices and the default */
} Option;

static inline bool option_is_numeric(const Option *option)
{
    return option->type >= OPTION_INTEGER && option->type <= OPTION_TIME;
}

static inline bool option_may_name_file(const Option *option)
{
    return option->type == OPTION_PATH || option->type == OPTION_NAME_OR_PATH;
}

static inline bool option_takes_many(const Option *option)
{
    return (option->flags & (OPTION_LIST | OPTION_REPEATABLE)) != 0;
}

typedef struct {
    const char *name;
    const char *title; /* its heading in --help */
    /* The wider sets that it belongs to, between spaces, or NULL. Every command that simulates
     * takes "replay"; groups that shape the request stream say "input replay". */
    const char *sets;
    const Option *options;
    size_t count;
} OptionGroup;

typedef struct {
    const OptionGroup *group;
    const Option *option;
} OptionRow;

typedef VECTOR(OptionRow) OptionRows;

/* The rows that a selection names. Its words, between spaces, are groups, sets and single options
 * ("--seed"); a word that starts with '!' takes those rows out again. "*" is every group. */
OptionRows options_select(Arena *arena, const char *selection);

/* The first row of that name or alias in any group, or NULL. */
const Option *option_find(const char *name);
/* Whether `name` is its name or alias. '_' and '-' are alike. */
bool option_is_named(const Option *option, const char *name);
/* Its name as a scenario key: with '_' for '-'. */
NEVER_NULL const char *option_key(Arena *arena, const Option *option);

#endif
