# Lays sources out as they lie in their repository, so that reports name them as their authors do. Each file goes to the
# store by itself, so that an edit of any other file rebuilds nothing.
{ lib, arguments }:
demand: sources:
let
  inherit (builtins) isPath match;

  paths = lib.filter isPath sources;
  missing = lib.filter (path: !builtins.pathExists path) paths;
  isFolder = path: builtins.readFileType path == "directory";

  includedBy =
    path:
    let
      names = lib.filter lib.isList (builtins.split "#[ \t]*include[ \t]*\"([^\"\n]+)\"" (builtins.readFile path));
      files = map (name: dirOf path + "/${lib.head name}") names;
    in
    lib.optionals (match ".*\\.(o|a|so)" (baseNameOf path) == null && !isFolder path) (
      lib.filter builtins.pathExists files
    );
  nodes = map (path: {
    key = toString path;
    inherit path;
  });
  withHeaders = map (node: node.path) (
    builtins.genericClosure {
      startSet = nodes paths;
      operator = node: nodes (includedBy node.path);
    }
  );

  # The top of the flake; without flakes, the deepest folder that holds all of the files.
  rootAbove =
    folder:
    let
      prefix = "${lib.removeSuffix "/" (toString folder)}/";
    in
    if
      lib.all (path: lib.hasPrefix prefix "${toString path}/") withHeaders
      && match "${builtins.storeDir}/[^/]+/.+" prefix == null
    then
      prefix
    else
      rootAbove (dirOf folder);
  root = rootAbove (if isFolder (lib.head paths) then lib.head paths else dirOf (lib.head paths));

  # A file that is a store path of its own, as writeText makes, loses its hash. Other strings are used where they are.
  bareName = source: match "${builtins.storeDir}/[^-]+-([^/]+\\.(c|cc|cpp|cxx|h|hpp|s|S|vp))" (toString source);
  place =
    source:
    if isPath source then
      "./${lib.removeSuffix "/" (lib.removePrefix root "${toString source}/")}"
    else if bareName source != null then
      "./${lib.head (bareName source)}"
    else
      toString source;
  # Without the "./", unless the name would then read as an option.
  nameOf =
    source: if match "\\./(-.*)?" (place source) == null then lib.removePrefix "./" (place source) else place source;

  copied = withHeaders ++ lib.filter (source: !isPath source && bareName source != null) sources;
  clashes = lib.attrNames (lib.filterAttrs (_: same: lib.length (lib.unique same) > 1) (builtins.groupBy place copied));
  copy = source: ''
    mkdir -p ${lib.escapeShellArg (dirOf (place source))}
    cp -rT --no-preserve=mode ${arguments.shellWords [ source (place source) ]}
  '';

  names = map nameOf sources;
  isUnit = name: match ".*\\.(c|cc|cpp|cxx|C|s|S|o|a|so)" name != null;
  isHeader = name: match ".*\\.(h|hh|hpp|inc|inl)" name != null;
in
assert demand (missing == [ ])
  "${baseNameOf (lib.head missing)} does not exist. A flake sees only the files that git knows: try `git add`";
assert demand (clashes == [ ]) "two sources are both named ${baseNameOf (lib.head clashes)}; rename one";
{
  # Shell commands that make the tree in the current folder.
  unpack = lib.concatMapStrings copy copied;
  inherit names;
  units = lib.filter isUnit names;
  includeFlags = lib.unique (
    map (name: "-I${if isHeader name then dirOf name else name}") (lib.filter (name: !isUnit name) names)
  );
}
