/* Finds a format's columns, with those of --columns and --where, among a record's names. */
#ifndef TRACES_READING_COLUMNS_H
#define TRACES_READING_COLUMNS_H

#include "traces/reading/format.h"

enum {
    COLUMN_SLOTS = 512
};

/* What one record holds for each field. */
typedef struct {
    uint64_t present; /* a bit for each field; the arrays mean nothing without it */
    uint64_t blank;   /* and one for each that was written as null or as an empty cell */
    const Value *values[FIELD_COUNT];
    const Column *columns[FIELD_COUNT];
} Bindings;

#define FIELD_BIT(field) (UINT64_C(1) << (field))

typedef struct {
    VECTOR(Column) all; /* the user's, and then the format's */
    size_t user_count;
    uint64_t mapped; /* the fields that --columns names */
    struct {
        uint64_t hash;
        const Column *column;
    } slots[COLUMN_SLOTS];
    const char *wanted[MAX_FILTERS]; /* the value of each --where */
    size_t filter_count;
    Text scratch;
} Columns;

/* Of a name's letters and digits, in lower case, going on from the hash of the names around it. */
uint64_t name_hash(uint64_t outer, const char *name, size_t length);
/* The same for a key or a header's cell. */
uint64_t name_hash_of(uint64_t outer, const Value *name, Text *scratch);

bool columns_build(Arena *arena, const Format *format, const TraceOptions *options,
                   Columns *columns, KvsimError *error);

/* The columns of one name, one for each call: start `slot` at the hash. NULL after the last. */
const Column *columns_find(const Columns *columns, uint64_t hash, uint64_t *slot);

/* An empty or null value binds nothing. */
static inline void bind_column(Bindings *bindings, const Column *column, const Value *value)
{
    const Field field = column->field;
    if (value_is_absent(value)) {
        bindings->blank |= FIELD_BIT(field);
    } else if (!(bindings->present & FIELD_BIT(field)) || column <= bindings->columns[field]) {
        bindings->present |= FIELD_BIT(field);
        bindings->values[field] = value;
        bindings->columns[field] = column;
    }
}

static inline void unbind(Bindings *bindings, Field field)
{
    bindings->present &= ~FIELD_BIT(field);
}

static inline void unbind_all(Bindings *bindings)
{
    bindings->present = bindings->blank = 0;
}

void bind_hash(const Columns *columns, Bindings *bindings, uint64_t hash, const Value *value);
/* Binds the members of an object, at any depth. */
void bind_object(Columns *columns, Bindings *bindings, uint64_t outer, const Value *object);

static inline const Value *bound(const Bindings *bindings, Field field)
{
    return bindings->present & FIELD_BIT(field) ? bindings->values[field] : NULL;
}

/* Whether nothing is bound but an arrival and lengths, as in the largest traces. */
static inline bool has_only_basics(const Bindings *bindings)
{
    return bindings->present < FIELD_BIT(FIELD_OUTPUT + 1);
}

#endif
