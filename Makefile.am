# One non-recursive makefile. The build tree has the layout of an installation (bin/, libexec/), so
# bin/chromdom runs in place. sources.am lists the files, and build-aux/list-sources writes it.

WARNINGS = -Wall -Wextra -Wconversion -Wshadow -Wstrict-prototypes -Wformat=2 -Wredundant-decls \
	$(WERROR)
AM_CPPFLAGS = -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -I$(srcdir)/lib \
	$(subst -I,-isystem ,$(DEPS_CFLAGS) $(BLAS_CFLAGS) $(GSL_CFLAGS))
LANGUAGE_FLAGS = -std=gnu11 -fno-math-errno -fvisibility=hidden
AM_CFLAGS = $(LANGUAGE_FLAGS) $(OPENMP_CFLAGS) $(WARNINGS)
ARFLAGS = cr

# --as-needed leaves each filter linked to only the libraries that it calls.
AM_LDFLAGS = -Wl,--as-needed
LDADD = libchromdom.a $(DEPS_LIBS) $(BLAS_LIBS) $(GSL_LIBS) -lBigWig -ldl -lm

include sources.am

# The library. Each *_kernel.c is also built for the wider instruction sets.
noinst_LIBRARIES = libchromdom.a
libchromdom_a_SOURCES = $(library_files)
AVX2_FLAGS = -mavx2 -mfma -mbmi2 -DCD_BUILD_AVX2
AVX512_FLAGS = -mavx2 -mfma -mbmi2 -mavx512f -mavx512dq -mavx512bw -mavx512vl \
	-mprefer-vector-width=512 -DCD_BUILD_AVX512
if X86
wide_kernels = $(kernel_files:.c=.avx2.o) $(kernel_files:.c=.avx512.o)
if WIDE_PLUGINS
wide_plugins = $(plugin_objects:.so=.avx2.so) $(plugin_objects:.so=.avx512.so)
endif
endif
libchromdom_a_LIBADD = $(wide_kernels)

BUILD_KERNEL = $(MKDIR_P) $(@D) && $(COMPILE) -ffp-contract=fast -MMD -MP -MF $@.d -c -o $@ $<
%.avx2.o: %.c
	$(AM_V_CC)$(BUILD_KERNEL) $(AVX2_FLAGS)
%.avx512.o: %.c
	$(AM_V_CC)$(BUILD_KERNEL) $(AVX512_FLAGS)

# The report's style and script are compiled in, as lists of bytes.
page_assets = lib/report/page.css.bytes lib/report/page.js.bytes
lib/report/page.$(OBJEXT) lint: $(page_assets)
lib/report/%.bytes: lib/report/%
	$(AM_V_GEN)$(MKDIR_P) $(@D) && od -An -v -tu1 $< | sed 's/[0-9][0-9]*/&,/g' >$@

# The front command finds the filters from its own place, so an installation can be moved.
bin_PROGRAMS = bin/chromdom
bin_chromdom_SOURCES = filters/chromdom.c
bin_chromdom_LDADD =
# It only executes a filter, and a sanitizer would start up twice in every call.
$(bin_PROGRAMS): CFLAGS += -fno-sanitize=all
bin_chromdom_CPPFLAGS = $(AM_CPPFLAGS) \
	-DCD_FILTER_FOLDER='"$(shell realpath -ms --relative-to="$(bindir)" "$(pkglibexecdir)")"'

# Plugins see only the installed headers. The host loads the widest build that the processor runs.
emissiondir = $(pkglibexecdir)/emissions
plugin_objects = $(plugin_files:plugins/%.c=libexec/chromdom/emissions/%.so)
emission_DATA = $(plugin_objects) $(wide_plugins)
BUILD_PLUGIN = $(MKDIR_P) $(@D) && $(CC) $(AM_CPPFLAGS) $(CPPFLAGS) $(LANGUAGE_FLAGS) $(WARNINGS) \
	$(CFLAGS) -ffp-contract=fast -fPIC -shared -MMD -MP -MF $@.d $(AM_LDFLAGS) $(LDFLAGS) -o $@ $< \
	$(BLAS_LIBS) $(GSL_LIBS) -lm
libexec/chromdom/emissions/%.avx2.so: plugins/%.c
	$(AM_V_CC)$(BUILD_PLUGIN) $(AVX2_FLAGS)
libexec/chromdom/emissions/%.avx512.so: plugins/%.c
	$(AM_V_CC)$(BUILD_PLUGIN) $(AVX512_FLAGS)
libexec/chromdom/emissions/%.so: plugins/%.c
	$(AM_V_CC)$(BUILD_PLUGIN)

extra_dependencies = $(addsuffix .d,$(wide_kernels) $(emission_DATA))
-include $(extra_dependencies)

# For authors of plugins.
pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = chromdom.pc
from_pkgconfig = $(shell realpath -ms --relative-to="$(pkgconfigdir)" "$(1)")
chromdom.pc: chromdom.pc.in Makefile
	$(AM_V_GEN)sed -e 's|[@]includedir@|$(call from_pkgconfig,$(includedir))|' \
		-e 's|[@]plugindir@|$(call from_pkgconfig,$(emissiondir))|' -e 's|[@]version@|$(VERSION)|' \
		-e 's|[@]avx2_cflags@|$(filter -m%,$(AVX2_FLAGS)) -ffp-contract=fast|' \
		-e 's|[@]avx512_cflags@|$(filter -m%,$(AVX512_FLAGS)) -ffp-contract=fast|' $< >$@

pkginclude_HEADERS = $(installed_headers)
dist_man_MANS = $(manual_pages)
EXTRA_DIST = $(plugin_files) $(other_files)
CLEANFILES = skipped-tests chromdom.pc $(page_assets) $(wide_kernels) $(emission_DATA) $(extra_dependencies)

include packaging/packaging.am
include tests/tests.am
