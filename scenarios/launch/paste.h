/* What the translators of each engine's launch lines share. A translator takes the flags that need
 * more than a change of name, and sets options from them. */
#ifndef SCENARIOS_LAUNCH_PASTE_H
#define SCENARIOS_LAUNCH_PASTE_H

#include "scenarios/launch/flags.h"
#include "scenarios/launch/launch.h"
#include "sim/base/text.h"

typedef struct Paste Paste;

typedef struct {
    const char *name;     /* "vLLM" */
    const char *option;   /* "--vllm-args" */
    const char *programs; /* the words after which its flags start; "a.*" is any that starts so */
    const char *images;   /* containers whose own arguments are its flags */
    const char *others;   /* other engines' programs, and the names before their `serve` */
    FlagTable flags;
    bool (*translate)(Paste *paste, KvsimError *error);
} Dialect;

/* One launch line, on its way into a scenario. */
struct Paste {
    Arena *arena;
    const Dialect *dialect;
    const ShellScript *script; /* for its variables */
    LaunchFlags flags;
    Scenario *scenario;
    const Scenario *kept; /* the options that a user set here win over the line; may be NULL */
    LineUse use;
    Notes *notes;
    KvsimRole role;       /* set by the translator */
    Text without_bearing; /* the flags whose options this command does not take */
};

/* The flag's last value, or NULL. peek leaves it to be reported or passed on. */
const char *paste_peek(const Paste *paste, const char *flag);
const char *paste_take(Paste *paste, const char *flag);
/* One key of a flag whose value is a JSON object, or of its dotted form; NULL if there is none. */
const char *paste_peek_member(const Paste *paste, const char *flag, const char *key);
/* Takes a switch, and returns whether it is on. */
bool paste_take_switch(Paste *paste, const char *flag);
/* A number, which may have vLLM's k, M or G. `*value` stays as it is if there is none. */
bool paste_peek_number(const Paste *paste, const char *flag, double *value, KvsimError *error);
bool paste_take_number(Paste *paste, const char *flag, double *value, KvsimError *error);
/* Takes the flag and all that have a dot after its name. */
void paste_take_all(Paste *paste, const char *flag);

/* Takes a flag, and refuses it unless its value is among the `modelled` ones, between spaces.
 * `what` is the feature that the other values ask for. */
bool paste_take_modelled(Paste *paste, const char *flag, const char *modelled, const char *what,
                         KvsimError *error);

/* Sets an option on behalf of a flag. A NULL value sets nothing. */
bool paste_set(Paste *paste, const char *flag, const char *option, const char *value,
               KvsimError *error);
bool paste_set_number(Paste *paste, const char *flag, const char *option, double value,
                      KvsimError *error);
/* Takes a flag that kvsim knows under another name. */
bool paste_rename(Paste *paste, const char *flag, const char *option, KvsimError *error);

/* Translates the flags, passes on those that are options as they stand, and reports the rest. */
bool paste_apply(Paste *paste, KvsimError *error);

/* Does all of that for each launch line of a script, as launch.h describes. In script.c. */
bool paste_script(Arena *arena, const Dialect *dialect, Scenario *scenario, const char *text,
                  LineUse use, Notes *notes, KvsimError *error);
/* Reads a line's words into `paste->flags`, after those of any --config file. */
bool paste_read(Paste *paste, const ShellWords *words, KvsimError *error);

#endif
