const sections = [...document.querySelectorAll("section")];

document.getElementById("filter").addEventListener("input", (event) => {
  const words = event.target.value.toLowerCase().split(/\s+/).filter(Boolean);
  for (const section of sections) {
    const text = section.textContent.toLowerCase();
    section.hidden = !words.every((word) => text.includes(word));
  }
  const shown = sections.filter((section) => !section.hidden).length;
  document.getElementById("shown").textContent = words.length ? `${shown} of ${sections.length}` : "";
});

// CI servers often show this page over plain HTTP, where `navigator.clipboard` does not exist.
for (const button of document.querySelectorAll("button")) {
  button.addEventListener("click", () => {
    const fill = (event) => {
      event.clipboardData.setData("text/plain", button.dataset.report);
      event.preventDefault();
    };
    document.addEventListener("copy", fill);
    button.textContent = document.execCommand("copy") ? "Copied" : "The browser refused to copy";
    document.removeEventListener("copy", fill);
  });
}
