// Runs once, whichever tab is open: keeps Gradio's tabs and the address in step, and collects lost receipts.

const FIRST_TAB = "leaderboard";
const TABS = [FIRST_TAB, "submit", "queue", "about"];
const nameOf = (tab) => tab?.textContent.trim().toLowerCase();
const openTab = () => nameOf(document.querySelector('[role="tab"][aria-selected="true"]'));
let following = true;

function addressedTab() {
  if (addressedSubmission()) return "queue";
  return TABS.find((name) => name === addressed().get("tab")) ?? FIRST_TAB;
}

function followAddress() {
  following = openTab() !== addressedTab();
  if (!following) return;
  // Tabs that do not fit the width are buttons in a menu.
  const tabs = [...document.querySelectorAll('[role="tab"], .overflow-dropdown button')];
  tabs.find((tab) => nameOf(tab) === addressedTab())?.click();
  setTimeout(followAddress, 100); // Gradio may not have drawn its tabs yet
}

function followTabs() {
  const tab = openTab();
  if (tab === addressedTab()) following = false;
  if (following || !tab || tab === addressedTab()) return;
  const parameters = addressed();
  parameters.delete("submission");
  tab === FIRST_TAB ? parameters.delete("tab") : parameters.set("tab", tab);
  goTo(parameters);
}

// Left in the address, a private Space's token would be part of every link to a place on this page.
if (new URLSearchParams(location.search).has("__sign")) goTo(addressed(), { replace: true });
new MutationObserver(followTabs).observe(document.body, { subtree: true, attributeFilter: ["aria-selected"] });
window.addEventListener("jb-address", followAddress);
window.addEventListener("popstate", () => {
  tellTheSpace();
  followAddress();
});
followAddress();
// A found receipt takes over the form that it came from, or the bare address, but no link that someone followed.
const mayShowReceipt = () => addressedTab() === "submit" || !addressed().size;
collectLostReceipts().then((id) => id && mayShowReceipt() && setAddress(id), () => {});
