# From the top of a clean checkout or an unpacked tarball:
#     conda build -c conda-forge -c bioconda packaging/conda
# htslib and libBigWig are Bioconda's.

package:
  name: chromdom
  version: 0.1.0

source:
  - path: ../..
    folder: chromdom

build:
  number: 0
  skip: true  # [not linux]

requirements:
  build:
    - {{ compiler('c') }}
    - autoconf
    - automake
    - make
    - pkg-config
  host:
    - glib
    - gsl
    - htslib
    - isa-l
    - jansson
    - libbigwig
    - libcurl  # libBigWig's header includes it
    - libdeflate
    - libgomp
    - libopenblas * *pthreads*
    - openblas
    - xxhash
    - zlib  # chromdom does not call it; libBigWig's header and htslib's pkg-config file name it
    - zstd
  run:
    - libbigwig
    - libopenblas * *pthreads*

test:
  requires:
    - python
  commands:
    - chromdom plugins --check
    - $PREFIX/share/doc/chromdom/examples/demo/run demo

about:
  summary: Chromatin states and domains by hidden Markov models, as small Unix filters
  # chromdom is MIT. The binaries also link GSL.
  license: MIT AND GPL-3.0-or-later
  license_file:
    - chromdom/LICENSE
