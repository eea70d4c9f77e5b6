#include "traces/reading/format.h"

/* In the order in which they are tried: a format comes before any whose marks it also has. */
#define FORMATS(X) X(native) X(mooncake) X(azure)

#define DECLARE(name) extern const Format format_##name;
#define ADDRESS(name) &format_##name,

FORMATS(DECLARE)

const Format *format_at(size_t index)
{
    static const Format *const formats[] = {FORMATS(ADDRESS)};
    return index < COUNT_OF(formats) ? formats[index] : NULL;
}

const TraceFormatInfo *trace_format_at(size_t index)
{
    const Format *format = format_at(index);
    return format != NULL ? &format->info : NULL;
}
