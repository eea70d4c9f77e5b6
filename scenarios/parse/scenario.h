/* A scenario: the values of the options that one command takes, checked against the option table.
 *
 * Values are read by name, with '-' or '_'. An option that nobody set reads as its default, and so
 * does one that the command does not take. Reading a name that is in no group is a bug, and aborts.
 * Reading changes nothing, so threads may share a scenario. */
#ifndef SCENARIOS_PARSE_SCENARIO_H
#define SCENARIOS_PARSE_SCENARIO_H

#include "scenarios/parse/options.h"
#include "sim/base/json.h"

typedef struct Scenario Scenario;

/* One value, or one item of a list. */
typedef struct {
    double number;      /* in bytes or seconds; 0 or 1 for a BOOL; 0 for one of `choices` */
    const char *text;   /* as typed, but for paths; NULL for JSON */
    const cJSON *json;  /* of a JSON option */
    const char *folder; /* of the scenario file that gave it; otherwise NULL */
} OptionValue;

/* ---- Making one ---- */

/* `selection` is as for options_select(): "replay output". */
NEVER_NULL Scenario *scenario_create(Arena *arena, const char *selection);
/* The copy shares values with the original, which must outlive it. */
NEVER_NULL Scenario *scenario_copy(Arena *arena, const Scenario *scenario);

/* Sets an option from text, in place of what it held. NULL text unsets it. */
bool scenario_set(Scenario *scenario, const char *name, const char *text, KvsimError *error);
bool scenario_set_number(Scenario *scenario, const char *name, double value, KvsimError *error);
/* Adds an item to a repeatable option. */
bool scenario_add(Scenario *scenario, const char *name, const char *text, KvsimError *error);
/* A default that follows from something else. It yields to the user's value and to a default set
 * earlier. `config` echoes it, so typing it must give the same result. The value must be valid. */
void scenario_default(Scenario *scenario, const char *name, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* Takes the keys of a scenario file, or of a result's `config`. Keys that only other commands take
 * are passed over, and null leaves an option unset. A result also gives what its study
 * settled (settled.h). */
bool scenario_load(Scenario *scenario, const char *path, KvsimError *error);
/* The result that scenario_load() read, or NULL. */
const cJSON *scenario_source_result(const Scenario *scenario, const char **folder);
/* As scenario_load() from an object, whose paths are relative to `folder` (NULL is the current
 * one). */
bool scenario_load_json(Scenario *scenario, const cJSON *object, const char *folder,
                        KvsimError *error);

/* A copy in which the overrides under `name`, such as "prefill", have replaced the options. */
NEVER_NULL Scenario *scenario_overridden(Arena *arena, const Scenario *scenario, const char *name);
/* Once both have their defaults, keeps those in which that copy differs as overrides too, so that
 * the echoed `config` gives each side its own. */
void scenario_keep_overrides(Scenario *scenario, const char *name, const Scenario *overridden);

/* ---- Reading it ---- */

/* Whether it has a value, from anywhere. */
bool scenario_has(const Scenario *scenario, const char *name);
bool scenario_set_by_user(const Scenario *scenario, const char *name);
/* Whether the user gave it a value other than the table's default. Refuse an option that can have
 * no effect by this test, which an echoed `config` passes too. */
bool scenario_given(const Scenario *scenario, const char *name);

/* With no value, these give false, 0 or NULL. Of a list, they give the first item. */
bool scenario_bool(const Scenario *scenario, const char *name);
int64_t scenario_integer(const Scenario *scenario, const char *name); /* bytes too */
double scenario_number(const Scenario *scenario, const char *name);   /* shares and seconds too */
int64_t scenario_time_ns(const Scenario *scenario, const char *name);
const char *scenario_text(const Scenario *scenario, const char *name); /* choices and paths too */
const cJSON *scenario_json(const Scenario *scenario, const char *name);
/* For an option whose default is not the table's, and is not echoed. */
double scenario_number_or(const Scenario *scenario, const char *name, double otherwise);
/* Whether its text is `word`. */
bool scenario_is(const Scenario *scenario, const char *name, const char *word);
/* The items of a list or of a repeatable option. */
const OptionValue *scenario_items(const Scenario *scenario, const char *name, size_t *count);

/* The row of an option that the command takes, or NULL with a message that offers the nearest. */
const Option *scenario_option(const Scenario *scenario, const char *name, KvsimError *error);
const OptionRows *scenario_rows(const Scenario *scenario);

/* Adds every option that can change a result to `object`: a scenario that gives the same values. */
void scenario_echo(Arena *arena, const Scenario *scenario, cJSON *object);
/* Adds one option's value to `object` under `key`. */
void scenario_echo_one(Arena *arena, const Scenario *scenario, const char *name, cJSON *object,
                       const char *key);

#endif
