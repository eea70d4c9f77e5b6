#include "sim/base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void error_set(KvsimError *error, KvsimStatus status, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    error->status = status;
    vsnprintf(error->message, sizeof error->message, format, values);
    va_end(values);
}

void error_prefix(KvsimError *error, const char *format, ...)
{
    char context[sizeof error->message];
    char message[sizeof error->message];
    va_list values;
    va_start(values, format);
    vsnprintf(context, sizeof context, format, values);
    va_end(values);
    memcpy(message, error->message, sizeof message);
    error_set(error, error->status, "%s: %s", context, message);
}
