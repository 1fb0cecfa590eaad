// Opens a page for a browser that is signed in. It shows the page key, which a link cannot send.
// It waits for the answer, so that this page gives way before it has loaded.

const request = new XMLHttpRequest();
request.open("POST", `/sign-in/pass?${new URLSearchParams({ path: location.pathname })}`, false);
request.setRequestHeader("X-Page-Key", localStorage.pageKey ?? "");
request.send();
if (request.status === 204) location.reload();
