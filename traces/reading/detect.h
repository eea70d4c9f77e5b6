/* Tells a file's format from the names in its header, or in its first records. */
#ifndef TRACES_READING_DETECT_H
#define TRACES_READING_DETECT_H

#include "traces/reading/reader.h"

/* Start with `{.arena = arena}`. */
typedef struct {
    Arena *arena;
    Map hashes;
    Text listed;                /* the first few, for a message */
    VECTOR(const char *) first; /* the same, one by one */
    Text scratch;
} Names;

void names_add(Names *names, const Value *name);
/* The keys of an object, at any depth. */
void names_add_keys(Names *names, const Value *object);

/* The format in which the reader should take records with these names, or NULL. */
const Format *detect_format(const Reader *reader, const Names *names);
/* Whether the names hold a prompt's length and an output's, in the format or by --columns. */
bool detect_both_lengths(const Reader *reader, const Format *format, const Names *names);
/* Makes the reader ready for a file with these names, or says why they are not a trace's. `path` is
 * as for a format's `begin`. */
bool detect_and_begin(Reader *reader, const Names *names, const char *path, KvsimError *error);

/* Fails if no format has the name. */
bool format_named(const char *name, const Format **format, KvsimError *error);

#endif
