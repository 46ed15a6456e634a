const { workspace } = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

let client;

exports.activate = () => {
  const [command, ...args] = workspace.getConfiguration("vestigia").get("command");
  client = new LanguageClient("vestigia", "Vestigia", { command, args }, { documentSelector: [{ language: "verifpal" }] });
  return client.start();
};

exports.deactivate = () => client?.stop();
