#include "scenarios/parse/shell_words.h"

#include <string.h>

#include "scenarios/parse/words.h"
#include "sim/base/text.h"

static const char BLANKS[] = " \t\r\n";
static const char OPERATORS[] = "|;&<>";

/* A backslash before a blank is a line's continuation, perhaps already joined to the next line. */
static const char *skip_blanks(const char *at)
{
    for (;;) {
        at += strspn(at, BLANKS);
        if (*at == '#') {
            at += strcspn(at, "\n");
        } else if (*at == '\\' && strchr(BLANKS, at[1]) != NULL) {
            at++;
        } else {
            return at;
        }
    }
}

/* Returns the end of the word, or NULL if a quote is left open. */
static const char *read_word(const char *at, Text *word)
{
    char quote = '\0';
    for (; *at != '\0'; at++) {
        const bool escapes = *at == '\\' && at[1] != '\0' &&
                             (quote == '\0' || (quote == '"' && strchr("\"\\$`", at[1]) != NULL));
        if (quote == '\0' && (strchr(BLANKS, *at) != NULL || strchr(OPERATORS, *at) != NULL ||
                              (escapes && strchr("\r\n", at[1]) != NULL))) {
            break;
        }
        if (escapes) {
            text_add_bytes(word, ++at, 1);
        } else if (*at == quote) {
            quote = '\0';
        } else if (quote == '\0' && (*at == '\'' || *at == '"')) {
            quote = *at;
        } else {
            text_add_bytes(word, at, 1);
        }
    }
    return quote == '\0' ? at : NULL;
}

bool shell_words_split(Arena *arena, const char *line, ShellWords *words, KvsimError *error)
{
    *words = (ShellWords){0};
    for (const char *at = skip_blanks(line); strchr(OPERATORS, *at) == NULL; at = skip_blanks(at)) {
        Text word = {.arena = arena};
        at = read_word(at, &word);
        if (at == NULL) {
            return FAIL(error, "a quote is never closed");
        }
        const bool names_a_stream = *at == '>' && word.length == 1 && strchr("12", at[-1]) != NULL;
        if (!names_a_stream) {
            VECTOR_PUSH(arena, words, text_string(&word));
        }
    }
    return true;
}

bool word_is_flag(const char *word)
{
    return word[0] == '-' && word[1] != '\0' && strchr(".0123456789", word[1]) == NULL;
}

bool word_is_boolean(const char *word)
{
    return words_include("true false True False", ' ', word);
}
