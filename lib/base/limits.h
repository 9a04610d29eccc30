/* Stated limits, set well above real use; chromdom(1) lists them. */
#ifndef CD_BASE_LIMITS_H
#define CD_BASE_LIMITS_H

#define CD_MAX_COLUMNS 16384
#define CD_MAX_STATES 1024
#define CD_MAX_SAMPLES 100000
#define CD_MAX_CHROMOSOMES 10000000
#define CD_MAX_NAME 1024                  /* bytes in a column, sample or chromosome name */
#define CD_MAX_LINE (64 << 20)            /* bytes in a line of text */
#define CD_MAX_COORDINATE 1099511627776LL /* 2^40 */
#define CD_MAX_INTEGER 9007199254740992.0 /* 2^53: a double holds every integer up to it */
#define CD_MAX_HEADER (1 << 29)           /* bytes in a stream's header or a model file */
#define CD_MAX_BLOCK (1 << 30)            /* bytes in a block of a stream */
#define CD_MAX_THREADS 1024

#endif
