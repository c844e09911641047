// A submission's page is the Queue tab, with `?submission=ID` in the address.

function addressedSubmission() {
  return new URLSearchParams(location.search).get("submission");
}

function setAddress(id, method = "pushState") {
  const parameters = new URLSearchParams(location.search);
  id ? parameters.set("submission", id) : parameters.delete("submission");
  const queryString = parameters.toString();
  history[method](null, "", queryString ? `?${queryString}` : location.pathname);
  // On a Space the page is in a frame, and this carries the query to the address bar.
  if (window.parent !== window) window.parent.postMessage({ queryString }, "https://huggingface.co");
  window.dispatchEvent(new Event("jb-address"));
}
