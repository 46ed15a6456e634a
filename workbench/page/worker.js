// Runs the project's Python. Each message is a request to workbench/bridge.py, and gets one answer.
import createPyodideModule from "./pyodide/pyodide.asm.js";
import { loadPyodide } from "./pyodide/pyodide.js";

async function start() {
  const indexURL = new URL("pyodide/", import.meta.url).href;
  const [pyodide, archive] = await Promise.all([
    loadPyodide({ indexURL, packageBaseUrl: indexURL, createPyodideModule }),
    fetch("python.zip").then((response) => response.arrayBuffer()),
  ]);
  pyodide.unpackArchive(archive, "zip");
  const answer = pyodide.runPython("from workbench.bridge import Bridge; Bridge().answer");
  postMessage(JSON.stringify({ isReady: true }));
  return answer;
}

const started = start();

onmessage = async ({ data }) => {
  try {
    postMessage((await started)(data));
  } catch (error) {
    const lastLine = String(error.message ?? error).trim().split("\n").at(-1);
    postMessage(JSON.stringify({ crash: lastLine }));
  }
};
