#include "traces/reading/guess.h"

#include <fnmatch.h>
#include <string.h>

#include "sim/base/numbers.h"
#include "traces/text/value.h"

typedef struct {
    const char *field;
    bool required;
    const char *patterns; /* for a name's letters in lower case, the likeliest first */
} Guess;

static const Guess GUESSES[] = {
    {"arrival_s", true,
     "*arriv* *start* *receiv* *timestamp* *created* ts time timeutc req*time when date*"},
    {"prompt_tokens", true,
     "prompttok* inputtok* tok*in intok* n*prompttok* n*inputtok* *prompt*len* *input*len* isl"},
    {"output_tokens", true,
     "*completiontok* *outputtok* *generatedtok* *responsetok* tok*out outtok* *output*len* osl"},
    {"session", false, "session sessionid conversation conv*id chat chatid thread threadid"},
    {"status", false, "*status* httpcode responsecode outcome"},
};

static const char *letters_of(Arena *arena, const char *name)
{
    Text letters = {.arena = arena};
    for (; *name != '\0'; name++) {
        if (is_letter(*name)) {
            text_add(&letters, "%c", *name | 0x20);
        }
    }
    return text_string(&letters);
}

static const char *likeliest(Arena *arena, const Guess *guess, const char *const *names,
                             size_t count)
{
    size_t pattern_count = 0;
    char **patterns = text_split(arena, guess->patterns, ' ', &pattern_count);
    for (size_t i = 0; i < pattern_count; i++) {
        for (size_t j = 0; j < count; j++) {
            if (strpbrk(names[j], "',") == NULL &&
                fnmatch(patterns[i], letters_of(arena, names[j]), 0) == 0) {
                return names[j];
            }
        }
    }
    return NULL;
}

const char *guess_columns(Arena *arena, const char *const *names, size_t count)
{
    Text pairs = {.arena = arena};
    for (size_t i = 0; i < COUNT_OF(GUESSES); i++) {
        const char *name = likeliest(arena, &GUESSES[i], names, count);
        if (name != NULL) {
            text_add(&pairs, "%s%s=%s", i > 0 ? "," : "", GUESSES[i].field, name);
        } else if (GUESSES[i].required) {
            return NULL;
        }
    }
    return pairs.bytes;
}
