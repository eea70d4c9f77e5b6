#include "scenarios/parse/shell_words.h"

#include <string.h>

#include "scenarios/parse/words.h"
#include "sim/base/text.h"

enum {
    MAX_WORDS = 20000,
    MAX_WORD_BYTES = 1 << 16
};

static const char WORD_ENDS[] = " \t\r\n|;&<>";

static const char *find_variable(const ShellScript *script, const char *name, size_t length)
{
    for (size_t i = script->assignments.count; i-- > 0;) {
        const char *assignment = script->assignments.items[i];
        if (strncmp(assignment, name, length) == 0 && assignment[length] == '=') {
            return assignment + length + 1;
        }
    }
    return NULL;
}

const char *shell_variable(const ShellScript *script, const char *name)
{
    return find_variable(script, name, strlen(name));
}

/* `at` is at a '$'. Returns the last character that it took. What is unknown stays as written. */
static const char *expand_variable(const ShellScript *script, const char *at, Text *word)
{
    const bool braced = at[1] == '{';
    const char *name = at + 1 + braced;
    const char *name_end = name + strspn(name, SHELL_NAME_LETTERS);
    const char *last = braced ? name_end + strcspn(name_end, "}$\n") : name_end - 1;
    const bool has_default = braced && text_starts_with(name_end, ":-");
    const char *value = find_variable(script, name, (size_t)(name_end - name));
    if ((braced && (*last != '}' || (last != name_end && !has_default))) ||
        (value == NULL && !has_default)) {
        text_add_bytes(word, at, 1);
        return at;
    }
    if (value != NULL) {
        text_add_bytes(word, value, strlen(value));
    } else {
        text_add_bytes(word, name_end + 2, (size_t)(last - name_end - 2));
    }
    return last;
}

/* The length of a <placeholder> that starts here, or 0. */
static size_t placeholder_length(const char *at)
{
    const size_t length = *at == '<' ? strspn(at + 1, SHELL_NAME_LETTERS "-./") : 0;
    return length > 0 && at[length + 1] == '>' ? length + 2 : 0;
}

/* Moves `*place` to the end of the word. */
static bool read_word(const ShellScript *script, const char **place, Text *word, KvsimError *error)
{
    char quote = '\0';
    const char *at = *place;
    for (; *at != '\0' && word->length <= MAX_WORD_BYTES; at++) {
        const bool escapes = *at == '\\' && at[1] != '\0' &&
                             (quote == '\0' || (quote == '"' && strchr("\"\\$`", at[1]) != NULL));
        const size_t placeholder = quote == '\0' ? placeholder_length(at) : 0;
        if (placeholder > 0) {
            text_add_bytes(word, at, placeholder);
            at += placeholder - 1;
        } else if (quote == '\0' &&
                   (strchr(WORD_ENDS, *at) != NULL || (escapes && strchr("\r\n", at[1]) != NULL))) {
            break;
        } else if (escapes) {
            text_add_bytes(word, ++at, 1);
        } else if (*at == quote) {
            quote = '\0';
        } else if (quote == '\0' && (*at == '\'' || *at == '"')) {
            quote = *at;
        } else if (*at == '$' && quote != '\'') {
            at = expand_variable(script, at, word);
        } else {
            text_add_bytes(word, at, 1);
        }
    }
    *place = at;
    if (word->length > MAX_WORD_BYTES) {
        return FAIL(error, "a word is over %d bytes long", MAX_WORD_BYTES);
    }
    return quote == '\0' || FAIL(error, "a quote is never closed");
}

/* Stops at a line's end, unless a backslash continues the line. A backslash before a blank is one
 * whose line has been joined to the next, or has blanks after it. */
static const char *skip_blanks(const char *at)
{
    for (;;) {
        at += strspn(at, " \t\r");
        if (*at == '#') {
            at += strcspn(at, "\n");
        } else if (*at == '\\' && strchr(" \t\r\n", at[1]) != NULL) {
            at += 1 + strspn(at + 1, " \t\r");
            at += *at == '\n';
        } else {
            return at;
        }
    }
}

/* The length of a redirection's operator, such as 2>&, that starts here; or 0. */
static size_t redirection_length(const char *at)
{
    const size_t start = (*at == '1' || *at == '2' || *at == '&') && at[1] == '>' ? 1 : 0;
    const size_t arrows = placeholder_length(at) > 0 ? 0 : strspn(at + start, "<>");
    return arrows > 0 ? start + arrows + (at[start + arrows] == '&') : 0;
}

static bool is_assignment(const char *word)
{
    const size_t length = strspn(word, SHELL_NAME_LETTERS);
    return length > 0 && word[length] == '=';
}

static void end_command(Arena *arena, ShellScript *script, ShellCommand *command, char separator)
{
    if (command->words.count > 0) {
        VECTOR_PUSH(arena, &script->commands, *command);
        *command = (ShellCommand){0};
    }
    command->follows_operator |= separator != '\n';
}

bool shell_script_split(Arena *arena, const char *text, ShellScript *script, KvsimError *error)
{
    *script = (ShellScript){0};
    ShellCommand command = {0};
    int32_t word_count = 0;
    for (const char *at = skip_blanks(text); *at != '\0'; at = skip_blanks(at)) {
        const size_t redirection = redirection_length(at);
        if (redirection == 0 && strchr("\n|;&", *at) != NULL) {
            end_command(arena, script, &command, *at++);
            continue;
        }
        if (++word_count > MAX_WORDS) {
            return FAIL(error, "it has over %d words", MAX_WORDS);
        }
        Text word = {.arena = arena};
        at = skip_blanks(at + redirection);
        if (!read_word(script, &at, &word, error)) {
            return false;
        }
        if (redirection == 0) {
            VECTOR_PUSH(arena, &command.words, text_string(&word));
        }
        if (redirection == 0 && is_assignment(text_string(&word))) {
            VECTOR_PUSH(arena, &script->assignments, text_string(&word));
        }
    }
    end_command(arena, script, &command, '\n');
    return true;
}

const char *shell_quoted(Arena *arena, const char *word)
{
    if (*word != '\0' && word[strspn(word, SHELL_NAME_LETTERS "+-=.,:/%@")] == '\0') {
        return word;
    }
    Text quoted = {.arena = arena};
    for (; *word != '\0'; word++) {
        text_add_bytes(&quoted, *word == '\'' ? "'\\''" : word, *word == '\'' ? 4 : 1);
    }
    return text_format(arena, "'%s'", text_string(&quoted));
}

bool word_is_flag(const char *word)
{
    return word[0] == '-' && word[1] != '\0' && strchr(".0123456789", word[1]) == NULL;
}

bool word_is_boolean(const char *word)
{
    return words_include("true false True False", ' ', word);
}
