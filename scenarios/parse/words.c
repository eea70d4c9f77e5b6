#include "scenarios/parse/words.h"

#include <string.h>

#include "sim/base/text.h"

bool names_match(const char *known, const char *typed)
{
    while (*known != '\0' && (*known == *typed || (*known == '-' && *typed == '_'))) {
        known++;
        typed++;
    }
    return *known == '\0' && *typed == '\0';
}

const char *name_as_key(Arena *arena, const char *name)
{
    char *key = text_format(arena, "%s", name);
    for (char *dash = strchr(key, '-'); dash != NULL; dash = strchr(dash, '-')) {
        *dash = '_';
    }
    return key;
}

bool words_include(const char *words, char separator, const char *word)
{
    const size_t length = strlen(word);
    for (const char *at = words; at != NULL; at = strchr(at, separator)) {
        at += *at == separator;
        if (strncmp(at, word, length) == 0 && (at[length] == separator || at[length] == '\0')) {
            return true;
        }
    }
    return false;
}

size_t name_index(const char *const *names, size_t count, const char *name)
{
    size_t index = 0;
    while (index < count && !names_match(names[index], name)) {
        index++;
    }
    return index;
}

const char *did_you_mean(Arena *arena, const char *prefix, const char *name)
{
    return name != NULL ? text_format(arena, "; did you mean %s%s?", prefix, name) : "";
}

const char *trimmed_copy(Arena *arena, const char *start, const char *end)
{
    while (start < end && *start == ' ') {
        start++;
    }
    while (end > start && end[-1] == ' ') {
        end--;
    }
    return text_copy(arena, start, (size_t)(end - start));
}
