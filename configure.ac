AC_PREREQ([2.69])
AC_INIT([chromdom], [0.1.0])
AC_CONFIG_SRCDIR([lib/chromdom/plugin.h])
AC_CONFIG_AUX_DIR([build-aux])
dnl Automake has no wildcards, so the lists of files are written out for it.
m4_syscmd([sh build-aux/list-sources])
AM_INIT_AUTOMAKE([1.16 foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

: "${CFLAGS=-O2 -g}"
AC_PROG_CC
AM_PROG_AR
AC_PROG_RANLIB
AC_CANONICAL_HOST
AC_C_BIGENDIAN([AC_MSG_ERROR([chromdom needs a little-endian processor])], [:], [], [:])
AM_CONDITIONAL([X86], [test "$host_cpu" = x86_64])

AC_OPENMP
AS_IF([test -z "$OPENMP_CFLAGS"], [AC_MSG_ERROR([chromdom needs a compiler with OpenMP])])

PKG_CHECK_MODULES([DEPS], [glib-2.0 >= 2.72 jansson libzstd libxxhash libdeflate libisal htslib])
PKG_CHECK_MODULES([BLAS], [openblas])
PKG_CHECK_MODULES([GSL], [gsl])
AC_CHECK_LIB([BigWig], [bwOpen], [:], [AC_MSG_ERROR([libBigWig is missing])])
PKG_CHECK_MODULES([CRITERION], [criterion], [have_criterion=yes], [have_criterion=no])
AM_CONDITIONAL([CRITERION], [test "$have_criterion" = yes])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
AS_IF([test "$enable_werror" = yes], [AC_SUBST([WERROR], [-Werror])])

AC_ARG_VAR([CLI_TESTS], [names in tests/cli that make check is to run, in place of all tests])

AC_ARG_ENABLE([wide-plugins], [AS_HELP_STRING([--disable-wide-plugins],
    [build no plugins for AVX2 or AVX-512: a quicker build, and slower fits])])
AM_CONDITIONAL([WIDE_PLUGINS], [test "$enable_wide_plugins" != no])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
