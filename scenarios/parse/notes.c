#include "scenarios/parse/notes.h"

#include <string.h>

#include "sim/base/text.h"

static void add_sentence(Arena *arena, Sentences *sentences, const char *sentence)
{
    for (size_t i = 0; i < sentences->count; i++) {
        if (strcmp(sentences->items[i], sentence) == 0) {
            return;
        }
    }
    VECTOR_PUSH(arena, sentences, text_copy(arena, sentence, strlen(sentence)));
}

void sentences_add(Arena *arena, Sentences *sentences, const char *format, va_list values)
{
    Text text = {.arena = arena};
    text_add_list(&text, format, values);
    add_sentence(arena, sentences, text_string(&text));
    arena_free(text.bytes);
}

void notes_add(Notes *notes, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    sentences_add(notes->arena, &notes->notes, format, values);
    va_end(values);
}

void notes_warn(Notes *notes, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    sentences_add(notes->arena, &notes->warnings, format, values);
    va_end(values);
}

void notes_merge(Notes *notes, const Notes *more)
{
    for (size_t i = 0; i < more->notes.count; i++) {
        add_sentence(notes->arena, &notes->notes, more->notes.items[i]);
    }
    for (size_t i = 0; i < more->warnings.count; i++) {
        add_sentence(notes->arena, &notes->warnings, more->warnings.items[i]);
    }
}

void sentences_to_json(Arena *arena, cJSON *result, const char *key, const Sentences *sentences)
{
    cJSON *array = json_add_array(arena, result, key);
    for (size_t i = 0; i < sentences->count; i++) {
        json_add_string(arena, array, NULL, sentences->items[i]);
    }
}

void notes_to_json(Arena *arena, const Notes *notes, cJSON *result)
{
    sentences_to_json(arena, result, "notes", &notes->notes);
    sentences_to_json(arena, result, "warnings", &notes->warnings);
}
