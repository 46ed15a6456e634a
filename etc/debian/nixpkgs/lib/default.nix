# The commonly used functions of nixpkgs' `lib`, with the same meanings.
let
  lib = builtins // lists // attrsets // strings // trivial // { inherit lists attrsets strings trivial; };

  trivial = rec {
    id = value: value;
    const = value: _: value;
    flip =
      function: first: second:
      function second first;
    pipe = lib.foldl' (value: function: function value);
    fix =
      function:
      let
        result = function result;
      in
      result;
    min = first: second: if first < second then first else second;
    max = first: second: if first > second then first else second;
    mod = number: divisor: number - number / divisor * divisor;
    boolToString = value: if value then "true" else "false";
    throwIf = condition: message: if condition then throw message else id;
    throwIfNot = condition: throwIf (!condition);
    assertMsg = condition: message: condition || throw message;
    importJSON = file: lib.fromJSON (lib.readFile file);
    importTOML = file: fromTOML (lib.readFile file);
    cleanSource = id;
    isDerivation = value: value.type or null == "derivation";
    getOutput = output: package: package.${output} or package;
    getBin = getOutput "bin";
    getDev = getOutput "dev";
    getLib = getOutput "lib";
    getExe' = package: program: "${getBin package}/bin/${program}";
    getExe = package: getExe' package (package.meta.mainProgram or (lib.getName package));
    systems.flakeExposed = [ "x86_64-linux" ];
    platforms.linux = [ "x86_64-linux" ];
    licenses = lib.mapAttrs (_: spdxId: { inherit spdxId; }) {
      asl20 = "Apache-2.0";
      bsd3 = "BSD-3-Clause";
      gpl2Plus = "GPL-2.0-or-later";
      mit = "MIT";
    };
  };

  lists = rec {
    singleton = value: [ value ];
    optional = condition: value: if condition then [ value ] else [ ];
    optionals = condition: values: if condition then values else [ ];
    toList = value: if lib.isList value then value else [ value ];
    forEach = lib.flip map;
    flatten = value: if lib.isList value then lib.concatMap flatten value else [ value ];
    range = first: last: lib.genList (index: first + index) (lib.max 0 (last - first + 1));
    imap0 = function: values: lib.genList (index: function index (lib.elemAt values index)) (lib.length values);
    imap1 = function: imap0 (index: function (index + 1));
    take = count: values: lib.genList (lib.elemAt values) (lib.min count (lib.length values));
    drop = count: values: map (lib.elemAt values) (range count (lib.length values - 1));
    last = values: lib.elemAt values (lib.length values - 1);
    init = values: take (lib.length values - 1) values;
    replicate = count: value: lib.genList (_: value) count;
    reverseList = lib.foldl' (reversed: value: [ value ] ++ reversed) [ ];
    count = wanted: values: lib.length (lib.filter wanted values);
    foldl = lib.foldl';
    remove = unwanted: lib.filter (value: value != unwanted);
    unique = lib.foldl' (seen: value: seen ++ optional (!lib.elem value seen) value) [ ];
    findFirst =
      wanted: default: values:
      lib.head (lib.filter wanted values ++ [ default ]);
  };

  attrsets = rec {
    nameValuePair = name: value: { inherit name value; };
    genAttrs = names: function: lib.listToAttrs (map (name: nameValuePair name (function name)) names);
    mapAttrsToList = function: set: lib.attrValues (lib.mapAttrs function set);
    mapAttrs' = function: set: lib.listToAttrs (mapAttrsToList function set);
    mergeAttrsList = lib.foldl' (merged: set: merged // set) { };
    concatMapAttrs = function: set: mergeAttrsList (mapAttrsToList function set);
    filterAttrs = wanted: set: removeAttrs set (lib.filter (name: !wanted name set.${name}) (lib.attrNames set));
    getAttrs = names: set: genAttrs names (name: set.${name});
    optionalAttrs = condition: set: if condition then set else { };
    recurseIntoAttrs = set: set // { recurseForDerivations = true; };
    recursiveUpdate =
      old: new:
      old
      // lib.mapAttrs (
        name: value:
        if lib.isAttrs value && lib.isAttrs (old.${name} or null) then recursiveUpdate old.${name} value else value
      ) new;
    mapCartesianProduct = function: axes: map function (cartesianProduct axes);
    cartesianProduct =
      axes:
      lib.foldl' (
        points: name: lib.concatMap (point: map (value: point // { ${name} = value; }) axes.${name}) points
      ) [ { } ] (lib.attrNames axes);
  };

  strings = rec {
    optionalString = condition: text: if condition then text else "";
    toUpper = builtins.replaceStrings (stringToCharacters "abcdefghijklmnopqrstuvwxyz") (
      stringToCharacters "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
    );
    concatStrings = lib.concatStringsSep "";
    concatMapStrings = concatMapStringsSep "";
    concatMapStringsSep =
      separator: function: values:
      lib.concatStringsSep separator (map function values);
    concatLines = concatMapStrings (line: "${line}\n");
    hasPrefix = prefix: text: lib.substring 0 (lib.stringLength prefix) text == prefix;
    hasSuffix =
      suffix: text: lib.substring (lib.max 0 (lib.stringLength text - lib.stringLength suffix)) (-1) text == suffix;
    hasInfix = infix: text: lib.replaceStrings [ infix ] [ "${infix}." ] "${text}" != "${text}";
    removePrefix =
      prefix: text: if hasPrefix prefix text then lib.substring (lib.stringLength prefix) (-1) text else text;
    removeSuffix =
      suffix: text:
      if hasSuffix suffix text then lib.substring 0 (lib.stringLength text - lib.stringLength suffix) text else text;
    splitString =
      separator: text:
      let
        pattern = lib.concatMapStrings (c: if c == "^" then "\\^" else "[${c}]") (stringToCharacters separator);
        withContext = part: lib.substring 0 0 text + part;
      in
      map withContext (lib.filter lib.isString (lib.split pattern text));
    stringToCharacters = text: lib.genList (index: lib.substring index 1 text) (lib.stringLength text);
    fixedWidthString =
      width: filler: text:
      concatStrings (lib.replicate (width - lib.stringLength text) filler) + text;
    fixedWidthNumber = width: number: fixedWidthString width "0" (toString number);
    escapeShellArg = value: "'${lib.replaceStrings [ "'" ] [ "'\\''" ] (toString value)}'";
    escapeShellArgs = concatMapStringsSep " " escapeShellArg;
    makeBinPath = concatMapStringsSep ":" (package: "${lib.getBin package}/bin");
    makeLibraryPath = concatMapStringsSep ":" (package: "${lib.getLib package}/lib");
    getName = package: package.pname or (lib.parseDrvName package.name).name;
    sanitizeDerivationName =
      name:
      concatMapStrings (part: if lib.isList part then "-" else part) (
        lib.split "[^[:alnum:]+._?=-]+" (lib.head (lib.match "\\.*(.*)" (lib.unsafeDiscardStringContext name)))
      );
  };
in
lib
