//! What Python makes of a skill's files, told by their names.

use std::collections::HashSet;
use std::sync::LazyLock;

use crate::EntryPath;

const STANDARD_MODULES: &str = "\
    __future__ abc aifc antigravity argparse array ast asynchat asyncio asyncore atexit audioop base64 bdb binascii \
    bisect builtins bz2 cProfile calendar cgi cgitb chunk cmath cmd code codecs codeop collections colorsys \
    compileall concurrent configparser contextlib contextvars copy copyreg crypt csv ctypes curses dataclasses \
    datetime dbm decimal difflib dis distutils doctest email encodings ensurepip enum errno faulthandler fcntl \
    filecmp fileinput fnmatch fractions ftplib functools gc genericpath getopt getpass gettext glob graphlib grp \
    gzip hashlib heapq hmac html http idlelib imaplib imghdr imp importlib inspect io ipaddress itertools json \
    keyword lib2to3 linecache locale logging lzma mailbox mailcap marshal math mimetypes mmap modulefinder msilib \
    msvcrt multiprocessing netrc nis nntplib nt ntpath nturl2path numbers opcode operator optparse os ossaudiodev \
    pathlib pdb pickle pickletools pipes pkgutil platform plistlib poplib posix posixpath pprint profile pstats pty \
    pwd py_compile pyclbr pydoc pydoc_data pyexpat queue quopri random re readline reprlib resource rlcompleter \
    runpy sched secrets select selectors shelve shlex shutil signal site smtpd smtplib sndhdr socket socketserver \
    spwd sqlite3 sre_compile sre_constants sre_parse ssl stat statistics string stringprep struct subprocess sunau \
    symtable sys sysconfig syslog tabnanny tarfile telnetlib tempfile termios textwrap this threading time timeit \
    tkinter token tokenize tomllib trace traceback tracemalloc tty turtle turtledemo types typing unicodedata \
    unittest urllib uu uuid venv warnings wave weakref webbrowser winreg winsound wsgiref xdrlib xml xmlrpc zipapp \
    zipfile zipimport zlib zoneinfo annotationlib compression sitecustomize usercustomize \
    _asyncio _bisect _blake2 _bz2 _colorize _compat_pickle _compression _contextvars _csv _ctypes _datetime _decimal \
    _elementtree _hashlib _heapq _json _lzma _markupbase _multiprocessing _opcode _pickle _posixsubprocess _pydecimal \
    _queue _random _sha2 _sha512 _socket _sqlite3 _ssl _strptime _struct _typing _uuid _weakrefset _winapi _zoneinfo";

/// Whether `name` is a top-level module of the standard library, in any recent version.
pub fn is_standard_module(name: &str) -> bool {
    static NAMES: LazyLock<HashSet<&str>> = LazyLock::new(|| STANDARD_MODULES.split(' ').collect());
    NAMES.contains(name)
}

/// Whether Python would load this file instead of the source that it claims to be compiled from.
pub fn is_bytecode_cache(path: &EntryPath) -> bool {
    let folder = path.names().nth_back(1).unwrap_or_default();
    folder.eq_ignore_ascii_case("__pycache__") && path.extension() == "pyc"
}

/// A file that an `import` can load.
#[derive(Debug, Clone, Copy)]
pub struct Module<'a> {
    /// The folder whose scripts find it before the standard library; empty for the top.
    pub folder: &'a str,
    /// The name by which the module is imported.
    pub name: &'a str,
}

impl<'a> Module<'a> {
    /// The module that `path` is, or the package that it is the `__init__` of.
    pub fn at(path: &'a EntryPath) -> Option<Self> {
        let split = |path: &'a str| path.rsplit_once('/').unwrap_or(("", path));
        let (folder, file) = split(path.as_str());
        let (stem, ending) = file.split_once('.')?;
        let is_importable =
            matches!(ending, "py" | "pyc" | "pyw") || matches!(&*path.extension(), "so" | "pyd");
        let (folder, name) = match stem {
            "__init__" => split(folder),
            _ => (folder, stem),
        };
        (is_importable && !name.is_empty()).then_some(Self { folder, name })
    }
}
