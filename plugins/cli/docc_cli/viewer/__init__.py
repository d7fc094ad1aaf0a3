"""The page of `docc view`. Python gathers its data, and `page.js` shows and links them."""
